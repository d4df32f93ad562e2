"""What Karpenter's own words support, where there is too little to re-run."""
