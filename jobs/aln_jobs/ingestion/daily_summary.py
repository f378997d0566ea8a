"""Daily event counts and hashes, and the fingerprints and conversion relations that are derived from them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, Self

from aln_schemas.errors import RunError, SettingsError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables.events import RETURN

_PURCHASE_ACTIONS = {"buy", "purchase", "order", "booking", "book", "subscribe", "convert", "conversion"}


@dataclass(frozen=True)
class DailyEventCount:
    """A row of `event_days`. `digest` is a hash of the events that does not depend on their order."""

    source: str
    service: str
    action: str
    day: date
    event_count: int
    digest: int

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Convert a row of the table."""
        return cls(row["source"], row["service"], row["action"], row["day"], row["events"], row["digest"])

    @property
    def relation(self) -> str:
        """The relation of these events in `triples`."""
        return f"{self.service}/{self.action}"


@dataclass(frozen=True)
class DailyEventSummary:
    """The events of the lake by day, relative to an as-of date.

    Attributes:
        rows: All rows, including those on and after `as_of`.
        history_start_date: The first day of the history window, which ends on the day before `as_of`.
        conversion_actions: The setting `training.conversions`. If empty, conversions are inferred.
    """

    rows: Sequence[DailyEventCount]
    as_of: date
    history_start_date: date
    conversion_actions: Sequence[str] = ()

    @cached_property
    def past_rows(self) -> list[DailyEventCount]:
        """The rows before `as_of`."""
        return [row for row in self.rows if row.day < self.as_of]

    @cached_property
    def in_window(self) -> list[DailyEventCount]:
        """The rows in the history window, without returns."""
        return [row for row in self.past_rows if row.day >= self.history_start_date and row.action != RETURN]

    def require_events(self) -> None:
        """Raise unless the history window contains an event."""
        if self.in_window:
            return
        days = [row.day for row in self.rows if row.action != RETURN]
        if not days:
            raise RunError("The lake has no events. To see the outcome of each file: aln sql 'select * from loads'")
        raise SettingsError(
            f"There are no events in the {(self.as_of - self.history_start_date).days} days before {self.as_of}. "
            f"The events range from {min(days)} to {max(days)}: try --as-of {max(days) + timedelta(1)}.",
            key="--as-of",
        )

    def compute_daily_fingerprints(self) -> dict[str, str]:
        """Return a fingerprint of each day's events, by ISO date."""
        inputs_by_day = defaultdict(list)
        for row in self.rows:
            inputs_by_day[str(row.day)].append((row.service, row.action, row.event_count, row.digest))
        return {day: compute_fingerprint(sorted(inputs)) for day, inputs in inputs_by_day.items()}

    def compute_fingerprint(self, since: date = date.min) -> str:
        """Return a fingerprint of the events with `since <= day < as_of`."""
        fingerprints = self.compute_daily_fingerprints()
        return compute_fingerprint(
            {day: fingerprint for day, fingerprint in fingerprints.items() if str(since) <= day < str(self.as_of)}
        )

    def get_conversion_relations(self) -> list[str]:
        """Return the relations to predict: the configured ones, or per service its purchases or rarest action."""
        if not self.conversion_actions:
            return _infer_conversion_relations(self.in_window)
        relations = {row.relation for row in self.in_window if row.action in self.conversion_actions}
        if not relations:
            actions = ", ".join(sorted({row.action for row in self.in_window}))
            raise SettingsError(
                f"aln.yaml: training.conversions: no event has any of the actions "
                f"{', '.join(self.conversion_actions)}. The actions are: {actions}.",
                key="training.conversions",
            )
        return sorted(relations)

    def get_returnable_relation_groups(self) -> list[list[str]]:
        """Return the groups of relations that a return undoes; empty if there are no returns.

        Purchases form one group, and any other `training.conversions` a second. A return undoes units in each group
        separately, because an `order` and its `paid` event describe the same units.
        """
        services = {row.service for row in self.past_rows if row.action == RETURN}
        rows = [row for row in self.past_rows if row.service in services and row.action != RETURN]
        configured_actions = set(self.conversion_actions) - _PURCHASE_ACTIONS
        configured_rows = [row for row in rows if row.action in configured_actions]
        configured_services = {row.service for row in configured_rows}
        purchase_rows = [
            row for row in rows if row.action in _PURCHASE_ACTIONS or row.service not in configured_services
        ]
        groups = [_infer_conversion_relations(purchase_rows), sorted({row.relation for row in configured_rows})]
        return [group for group in groups if group]


def _infer_conversion_relations(rows: Iterable[DailyEventCount]) -> list[str]:
    counts_by_service: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts_by_service[row.service][row.action] += row.event_count
    relations = list[str]()
    for service, action_counts in counts_by_service.items():
        rarest_action = min(sorted(action_counts), key=action_counts.__getitem__)
        actions = action_counts.keys() & _PURCHASE_ACTIONS or {rarest_action}
        relations.extend(f"{service}/{action}" for action in actions)
    return sorted(relations)
