"""Why pods wait for Karpenter."""
