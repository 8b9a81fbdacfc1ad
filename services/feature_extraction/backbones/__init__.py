"""Vision backbones run by torch: the built-in ones, and any that transformers knows."""
