"""One module for each part of the product. `registry.every_case` finds them."""
