"""What the detectors start from."""
