"""Wall time and memory of every stage and command, measured through the CLI."""
