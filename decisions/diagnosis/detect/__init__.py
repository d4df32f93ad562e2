"""Finds causes, by simulation or from messages, and returns them as typed facts."""
