"""The list of export destinations. `--help` imports this module, so each destination is imported on demand."""

from importlib import import_module
from typing import TYPE_CHECKING

from aln_schemas.errors import SettingsError

if TYPE_CHECKING:
    from aln_jobs.delivery.destinations.base import Destination

# Each module defines `DESTINATION`. The names are stored in the `destination` column of `exports` and `sent`.
_DESTINATION_MODULES = {
    "csv": "aln_jobs.delivery.destinations.csv_file",
    "google": "aln_jobs.delivery.destinations.google",
    "meta": "aln_jobs.delivery.destinations.meta",
}
DESTINATION_NAMES = tuple(_DESTINATION_MODULES)
DEFAULT_DESTINATION = "csv"


def load_destination(name: str) -> "Destination":
    """Import and return the destination that is registered as `name`."""
    if name not in _DESTINATION_MODULES:
        raise SettingsError(f"--to={name} is not a destination. Valid: {', '.join(DESTINATION_NAMES)}.", key="--to")
    destination: Destination = import_module(_DESTINATION_MODULES[name]).DESTINATION
    return destination
