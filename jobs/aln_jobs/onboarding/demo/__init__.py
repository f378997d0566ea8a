"""Synthetic event logs, and a workspace that contains them."""
