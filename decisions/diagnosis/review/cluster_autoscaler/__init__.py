"""Cluster Autoscaler's part of an Analysis."""
