"""Studies of people against the machine."""
