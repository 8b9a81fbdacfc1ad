"""Published experiments, run again. Each module has `add_options(parser)` and `run(arguments)`."""
