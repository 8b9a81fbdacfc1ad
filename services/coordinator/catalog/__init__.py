"""Projects, their classes and their encoders."""
