"""What a laugh is like: its level, its acoustics, who joined in, and whose turn it follows."""
