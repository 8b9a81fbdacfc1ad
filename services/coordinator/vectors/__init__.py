"""Making, storing and reading a pool's vectors."""
