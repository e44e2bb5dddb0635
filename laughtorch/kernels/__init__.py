"""Triton forms of the hot loops. Each restates a torch module, and tests hold the two equal."""
