"""Typed, immutable Kubernetes and cloud objects, holding only the fields that Whyscale uses."""
