"""One protocol, with its request and reply types, for each worker service."""
