"""HTTP plumbing common to all services."""
