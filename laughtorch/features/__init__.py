"""Frame features and utterance prosody."""
