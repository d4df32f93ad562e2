"""What Karpenter bought, and which launches failed."""
