"""Turns Detections into the verdicts and fixes that people read, with the sentences of each cause's home."""
