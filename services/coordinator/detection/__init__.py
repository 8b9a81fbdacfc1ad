"""Boxes, and the particle detectors trained on them."""
