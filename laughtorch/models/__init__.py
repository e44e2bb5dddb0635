"""Emission models, scorers and the crosstalk link."""
