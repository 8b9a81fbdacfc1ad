"""Finding small objects by sliding a patch classifier over a picture."""
