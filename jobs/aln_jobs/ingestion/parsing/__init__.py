"""Parsing of raw cells into typed values, in Spark."""
