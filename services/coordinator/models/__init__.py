"""Model versions, and predictions from them."""
