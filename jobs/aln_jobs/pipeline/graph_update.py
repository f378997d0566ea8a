"""Finds the partitions of the graph that are older than the events and attributes that they are built from."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.loading import load_daily_summary
from aln_jobs.pipeline.models import is_training_day
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import ENTITIES, ITEMS, TRIPLES, USERS

# Checkpoint keys. The key of a day of events is its ISO date.
_ITEMS_KEY = "items"
_USERS_KEY = "users"
_ACTIVITY_BUCKETS_PREFIX = "bands "

_EMPTY_DAY_FINGERPRINT = "empty"


@dataclass(frozen=True)
class GraphUpdatePlan:
    """The stale partitions: days of events, the items, the users, or the activity buckets of the as-of date.

    Attributes:
        expected_fingerprints: By checkpoint key, for the stale partitions only.
    """

    checkpoint_scope: str
    expected_fingerprints: Mapping[str, str]

    @property
    def stale_days(self) -> set[date]:
        """The days whose action edges must be rebuilt."""
        return {date.fromisoformat(key) for key in self.expected_fingerprints if _is_day_key(key)}

    @property
    def has_stale_items(self) -> bool:
        """Whether the item attribute edges and the genre hierarchy must be rebuilt."""
        return _ITEMS_KEY in self.expected_fingerprints

    @property
    def has_stale_users(self) -> bool:
        """Whether the demographic edges must be rebuilt."""
        return _USERS_KEY in self.expected_fingerprints

    @property
    def has_stale_activity_buckets(self) -> bool:
        """Whether the activity bucket edges of the as-of date must be rebuilt."""
        return any(key.startswith(_ACTIVITY_BUCKETS_PREFIX) for key in self.expected_fingerprints)


def plan_graph_update(context: PipelineContext, parameters: RunParameters) -> GraphUpdatePlan | None:
    """Return the partitions to rebuild, or None if the graph is up to date. Raises if the window has no events."""
    config = context.config
    tables = context.tables
    summary = load_daily_summary(context, parameters)
    summary.require_events()
    scope = f"triples/{compute_fingerprint(tables.get_table_ids(TRIPLES, ENTITIES))}"

    # A day that has lost all its events is rebuilt too, which deletes its edges.
    expected = {key: _EMPTY_DAY_FINGERPRINT for key in context.checkpoints.get_values(scope) if _is_day_key(key)}
    expected |= summary.compute_daily_fingerprints()
    for key, table, sources in ((_ITEMS_KEY, ITEMS, config.items), (_USERS_KEY, USERS, config.users)):
        versions = tables.get_table_versions(table)
        expected[key] = compute_fingerprint(versions, sorted(sources), config.sensitive_attributes)
    if is_training_day(context, parameters):  # only PKGE training reads the activity buckets
        expected[f"{_ACTIVITY_BUCKETS_PREFIX}{parameters.as_of}"] = compute_fingerprint(
            summary.compute_fingerprint(summary.history_start_date), summary.get_conversion_relations()
        )
    stale_keys = context.checkpoints.find_stale_keys(scope, expected)
    return GraphUpdatePlan(scope, {key: expected[key] for key in sorted(stale_keys)}) if stale_keys else None


def _is_day_key(key: str) -> bool:
    return key[0].isdigit()
