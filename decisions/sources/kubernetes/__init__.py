"""Reads a cluster through its API server, with GET requests alone."""
