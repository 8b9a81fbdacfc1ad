"""Boxes and particle detectors."""
