"""Writes frames to a folder, as they are or anonymised."""
