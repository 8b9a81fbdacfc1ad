"""Replaying a labelled set as the oracle, to measure how many labels a method needs."""
