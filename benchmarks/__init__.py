"""Measurements. Run each from the checkout as `python -m benchmarks.NAME`."""

import whichnext  # noqa: F401 (it sets up BLAS threads, which must happen before numpy is imported)
