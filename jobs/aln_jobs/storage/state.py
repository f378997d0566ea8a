"""The pipeline's state: small JSON objects in the lake's `ledger` directory."""

import json
from collections.abc import Mapping
from typing import Any

from aln_jobs.storage.objects import ObjectStore


class StateStore:
    """A key-value store. An entry's name may have a group, as in `models/2026-03-02`."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    def get_entry(self, name: str) -> dict[str, Any]:
        """Return the entry, or an empty one if it does not exist."""
        return dict(json.loads(self._objects.read_bytes(f"ledger/{name}.json") or "{}"))

    def list_entries(self, group: str) -> dict[str, dict[str, Any]]:
        """Return the entries of `group`, sorted by name."""
        file_names = self._objects.list_names(f"ledger/{group}")
        names = (name.removesuffix(".json") for name in file_names if name.endswith(".json"))
        return {name: self.get_entry(f"{group}/{name}") for name in names}

    def put_entry(self, name: str, entry: Mapping[str, Any]) -> None:
        """Create or replace the entry atomically."""
        self._objects.write_bytes(f"ledger/{name}.json", json.dumps(entry).encode())

    def delete_entry(self, name: str) -> None:
        """Delete the entry if it exists."""
        self._objects.delete_path(f"ledger/{name}.json")
