"""Selectors: the ways in which a campaign names a set of users."""
