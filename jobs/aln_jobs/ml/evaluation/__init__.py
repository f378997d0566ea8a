"""Backtests, metrics, tuning and experiment statistics."""
