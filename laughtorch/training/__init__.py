"""Fitting, the experiment and the Hydra entry."""
