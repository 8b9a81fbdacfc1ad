"""Turns vectors and labels into models, and models into scores."""
