"""Reads node groups from AWS, with describe calls alone."""
