"""From raw files to merged rows."""
