"""Delivers audiences to destinations: contact hashing, the diff against the last export, and the export files."""
