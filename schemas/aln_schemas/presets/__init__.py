"""Source presets for well-known export formats.

A preset has one Spark SQL select per section, equivalent to a source's `sql` setting. The select names its input
columns in backticks. Inputs are strings, and null where a file lacks the column.

The SQL text, comments included, is hashed into `loads.mapping`: any edit re-ingests every source with that preset.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_CONSENT_PREDICATES = {"opt_outs": "not consents", "opt_ins": "consents"}


@dataclass(frozen=True)
class Preset:
    """An export format. Its selects are in the directory `name`, beside this module.

    Attributes:
        required_columns: The columns that identify a file of this format.
        mappings: The column mapping of each `aln.yaml` section that the preset provides.
    """

    name: str
    required_columns: tuple[str, ...]
    mappings: dict[str, dict[str, Any]]

    def load_source_options(self, section: str) -> dict[str, Any]:
        """Return the column mapping and the `sql` setting of a source in `section`."""
        file_stem = "consent" if section in _CONSENT_PREDICATES else section
        sql = (Path(__file__).with_name(self.name) / f"{file_stem}.sql").read_text()
        if section in _CONSENT_PREDICATES:
            sql = f"select * from (\n{sql}) where {_CONSENT_PREDICATES[section]}"
        return self.mappings[section] | {"sql": sql}


def find_input_columns(sql: str) -> list[str]:
    """Return the distinct backticked column paths of a preset's select, in order of appearance."""
    return list(dict.fromkeys(re.findall("`([^`]+)`", sql)))


def _map_to_self(*names: str) -> dict[str, Any]:
    return {name: name for name in names}


_USER_ID = {"user": "person"}  # `user` is a function in Spark SQL
_EVENTS = _USER_ID | _map_to_self("item", "time", "value", "quantity", "id", "order") | {"action": {"column": "action"}}
_ITEMS = _map_to_self("item", "title") | {"attributes": _map_to_self("brand")}
_USERS = _USER_ID | _map_to_self("email", "phone")
_CONSENT = dict.fromkeys(_CONSENT_PREDICATES, _USER_ID | _map_to_self("time"))
_GA4_GENRES = _map_to_self("category", "category2", "category3", "category4", "category5")

PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "ga4",
            ("event_name", "event_timestamp"),
            {"events": _EVENTS | _map_to_self("alias"), "items": _ITEMS | {"genres": _GA4_GENRES}, **_CONSENT},
        ),
        Preset(
            "segment",
            ("messageId", "type", "timestamp"),
            {
                "events": _EVENTS | _map_to_self("alias"),
                "items": _ITEMS | {"genres": _map_to_self("category")},
                "users": _USERS,
                **_CONSENT,
            },
        ),
        Preset(
            "shopify",
            ("Name", "Email", "Created at", "Lineitem name"),
            {"events": _EVENTS, "items": _ITEMS, "users": _USERS, **_CONSENT},
        ),
    )
}
