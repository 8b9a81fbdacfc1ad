"""Fisher vectors of SIFT descriptors."""
