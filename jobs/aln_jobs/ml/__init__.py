"""Features, scorers and metrics on arrays, without Spark or PyTorch."""
