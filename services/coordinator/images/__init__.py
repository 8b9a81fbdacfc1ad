"""How images enter a pool, and where their bytes lie."""
