"""Discovery and layout of raw files, without Spark."""
