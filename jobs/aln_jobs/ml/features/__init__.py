"""User features, and the ranker's cross features."""
