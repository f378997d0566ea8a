"""The commands that are more than a sequence of stages."""
