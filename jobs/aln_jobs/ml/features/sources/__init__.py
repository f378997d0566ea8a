"""Sources of ranker features, one per module."""
