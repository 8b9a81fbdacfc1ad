"""Backups of projects, and restoring them into any deployment."""
