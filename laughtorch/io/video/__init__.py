"""A video's picture: its facts and timecode, and reading, shaping and copying its frames."""
