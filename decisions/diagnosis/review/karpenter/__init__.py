"""Karpenter's part of an Analysis."""
