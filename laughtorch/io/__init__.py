"""Files: audio and video behind `Media`, finding inputs, and atomic writes."""
