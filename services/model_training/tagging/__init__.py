"""Learning several tags for an image."""
