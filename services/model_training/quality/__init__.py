"""Wrong labels, duplicates, and images that are unlike the classes or the pool."""
