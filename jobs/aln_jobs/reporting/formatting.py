"""Text formatting that the report and explanations share."""

from collections.abc import Sequence
from typing import Any

type Row = dict[str, Any]  # a row of a lake table, by column name

_MIN_FRACTION_WITHOUT_DECIMALS = 0.095


def format_percent(fraction: float) -> str:
    """Format a fraction as a percentage, with one decimal place below 10%."""
    if fraction >= _MIN_FRACTION_WITHOUT_DECIMALS:
        return f"{fraction:.0%}"
    return f"{round(fraction * 100, 1):g}%"


def format_trait(trait: Row) -> tuple[str, str]:
    """Return the title and the category of a row of `traits`, such as ("tea-1", "shop brand")."""
    if trait["type"] == "attribute":
        category, _, title = trait["name"].partition("=")
    else:
        category = trait["type"]
        title = trait["name"]
    return title, f"{trait['service']} {category}".strip()


def is_sensitive_trait(trait: Row, sensitive_attributes: Sequence[str]) -> bool:
    """Return whether a row of `traits` must be hidden: its attribute may have been declared sensitive since the run."""
    return trait["type"] == "attribute" and trait["name"].startswith(tuple(f"{name}=" for name in sensitive_attributes))
