"""Runs each autoscaler's detectors, and has what they find worded for the Analysis."""
