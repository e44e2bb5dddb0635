"""Measuring a detector: the paper's three conditions, pairing with references, comparison."""
