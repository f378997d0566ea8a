"""The lake: objects, tables, artifacts, state and locks."""
