"""Audio, label, transcript and model files."""
