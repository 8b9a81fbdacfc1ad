"""Views of a pool and of its labels' quality."""
