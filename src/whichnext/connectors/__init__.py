"""Keeping a project in step with a labelling platform."""
