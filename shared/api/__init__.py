"""The bodies of the public API."""
