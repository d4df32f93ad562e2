"""The detectors of Cluster Autoscaler."""
