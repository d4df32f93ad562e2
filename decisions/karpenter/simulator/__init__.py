"""A re-run of Karpenter's scheduler, which uses none of kube-scheduler's plugins."""
