"""kube-scheduler's snapshot and filters. It knows no autoscaler."""
