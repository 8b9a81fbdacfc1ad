"""Choosing and reserving the images to label next."""
