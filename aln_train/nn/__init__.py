"""Reusable layers, sparse products and the row-wise optimizer."""
