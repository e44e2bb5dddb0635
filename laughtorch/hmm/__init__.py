"""Topologies and the dynamic programs over them."""
