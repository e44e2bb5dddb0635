"""Text in and out: tables, labels, tiers, editors' files, manifests and model files."""
