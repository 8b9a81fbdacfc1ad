"""A small data folder of each stored format, as the code of that time wrote it, with what it must answer."""
