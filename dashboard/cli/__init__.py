"""The `whyscale` command: one module for each subcommand."""
