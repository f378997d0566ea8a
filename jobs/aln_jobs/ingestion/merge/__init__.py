"""Merges new rows with stored rows."""
