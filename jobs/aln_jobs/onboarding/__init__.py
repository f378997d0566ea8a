"""Infers a configuration from raw files, inspects configured sources, and generates demo data."""
