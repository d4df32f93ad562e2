"""Why each node stays."""
