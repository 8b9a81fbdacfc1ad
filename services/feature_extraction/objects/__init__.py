"""One score for each kind of object that a detector knows."""
