"""Records the inputs of completed work, so that a rerun can skip it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from aln_jobs.storage.state import StateStore
from aln_schemas.fingerprint import compute_fingerprint


class CheckpointStore:
    """A scope maps each unit of work, by key, to a JSON value that identifies its inputs.

    A value may also be stored with the work's result, as `{"inputs": value, ...}`.
    """

    def __init__(self, state: StateStore) -> None:
        self._state = state

    def get_values(self, scope: str) -> dict[str, Any]:
        """Return everything that is recorded in `scope`."""
        return self._state.get_entry(scope)

    def find_stale_keys(self, scope: str, expected: Mapping[str, Any]) -> set[str]:
        """Return the keys of `expected` whose recorded inputs differ."""
        recorded = self.get_values(scope)
        return {key for key, value in expected.items() if _hash_inputs(recorded.get(key)) != _hash_inputs(value)}

    def is_up_to_date(self, scope: str, expected: Mapping[str, Any]) -> bool:
        """Return whether no key of `expected` is stale."""
        return not self.find_stale_keys(scope, expected)

    def record_values(self, scope: str, values: Mapping[str, Any]) -> None:
        """Set `values` in `scope`, and keep its other keys."""
        self._state.put_entry(scope, self.get_values(scope) | dict(values))

    @contextmanager
    def track_update(self, scope: str, expected: Mapping[str, Any]) -> Iterator[None]:
        """Invalidate the keys of `expected`, and record it only if the block succeeds.

        A block that is interrupted between two commits is thus repeated, even if the inputs revert.
        """
        self.record_values(scope, dict.fromkeys(expected))
        yield
        self.record_values(scope, expected)

    def clear_scope(self, scope: str) -> None:
        """Make every key of `scope` stale."""
        self._state.delete_entry(scope)


def _hash_inputs(value: Any) -> str:
    return compute_fingerprint(value["inputs"] if isinstance(value, dict) and "inputs" in value else value)
