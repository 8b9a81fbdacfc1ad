"""Turns evidence about the pool into the images to label next."""
