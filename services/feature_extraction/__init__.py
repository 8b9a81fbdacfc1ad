"""Turns image bytes and class names into vectors."""
