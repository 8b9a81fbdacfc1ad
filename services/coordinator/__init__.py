"""Keeps pools, labels and model versions, and serves the public API."""
