"""Formatting of values in messages."""


def format_count(count: int, noun: str) -> str:
    """Return `count` with thousands separators, followed by `noun` in the singular or plural."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"
