"""Reads snapshots into arrays, and writes embedding sets."""
