"""Prices the nodes, and words what could be saved."""
