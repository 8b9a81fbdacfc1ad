"""Labels and models in and out, as files. Each format has one module, which both writes and reads it."""
