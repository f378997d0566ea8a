"""Compact implementations of published models. Each returns scores of shape [users, cases]."""
