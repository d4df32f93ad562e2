"""Cluster Autoscaler: its messages, flags, status and versions, and a simulator of its loop."""
