"""Working out what a strategy needs to know about its candidates."""
