"""Infers causes from messages, for pods, nodes and scale-ups that cannot be simulated."""
