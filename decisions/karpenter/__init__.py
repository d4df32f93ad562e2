"""Karpenter: its settings and messages, and a re-run of its scheduler."""
