"""Crash recovery under random SIGKILLs, and runs on a Spark cluster."""
