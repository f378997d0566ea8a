"""A snapshot with dense indices, in an order that does not depend on how its files were written."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aln_schemas.artifacts.snapshot import SnapshotManifest
from aln_train.data.edges import Edges, UserEdges, compute_row_order, deduplicate_pairs, encode_values
from aln_train.data.snapshot import Snapshot
from aln_train.errors import CorruptSnapshotError

_DAYS_PER_YEAR = 365
_MIN_HORIZON_DAYS = 30
_MIN_HORIZONS_PER_HISTORY = 3
_HISTORY_QUANTILE = 0.998  # of the event ages, so that a few outliers do not extend the history
_MAX_WORKERS = min(8, pa.cpu_count())


@dataclass(frozen=True, eq=False)
class Graph:
    """The nodes, which are all entities except the users, and their edges. Users are read one shard at a time."""

    snapshot: Snapshot
    node_ids: np.ndarray  # sorted entity ids
    catalog_edges: Edges
    user_count: int

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> Self:
        """Scan a snapshot for its nodes, and index its catalog edges."""
        catalog = snapshot.read_catalog_edges()
        distinct_ids = pc.unique(pa.chunked_array(catalog["head"].chunks + catalog["tail"].chunks, pa.int64()))
        user_count = 0
        shard_indices = range(snapshot.manifest.shard_count)
        for shard_user_count, tails in _map_with_prefetch(partial(_scan_shard, snapshot), shard_indices):
            user_count += shard_user_count
            distinct_ids = pc.unique(pa.chunked_array([distinct_ids, tails]))
        node_ids = np.sort(distinct_ids.to_numpy())
        columns = (
            encode_values(catalog["head"], node_ids),
            _encode_relations(snapshot, catalog),
            encode_values(catalog["tail"], node_ids),
        )
        order = compute_row_order(*columns)
        return cls(snapshot, node_ids, Edges(*(column[order] for column in columns)), user_count)

    @property
    def manifest(self) -> SnapshotManifest:
        """The snapshot's manifest."""
        return self.snapshot.manifest

    @property
    def relations(self) -> list[str]:
        """The relation names, in index order."""
        return self.manifest.relations

    @property
    def is_conversion(self) -> np.ndarray:
        """Per relation, whether it is a conversion."""
        return np.isin(self.relations, self.manifest.conversions)

    @property
    def is_history_relation(self) -> np.ndarray:
        """Per relation, whether its edges describe a user to the temporal GCN and to the scorers."""
        return self.get_relation_mask("action", "demographic")

    @cached_property
    def history_days(self) -> int:
        """How many days the events reach back, in the first shard."""
        ages = self._sample_shard.ages
        return int(np.quantile(ages[ages > 0], _HISTORY_QUANTILE, method="higher")) if ages.any() else 0

    @cached_property
    def horizon_days(self) -> int:
        """The configured horizon, or else the mean interval between conversions of the last year's converters.

        The inferred value is at least a month, and at most a third of that year or of a shorter history.
        """
        if self.manifest.horizon_days:
            return self.manifest.horizon_days
        users = self._sample_shard
        window_days = min(self.history_days, _DAYS_PER_YEAR)
        mask = self.is_conversion[users.relations] & (users.ages <= window_days)
        converters = deduplicate_pairs(users.heads[mask], users.ages[mask])[0]
        interval_days = window_days * len(np.unique(converters)) / max(1, len(converters))
        return max(1, round(min(max(interval_days, _MIN_HORIZON_DAYS), window_days / _MIN_HORIZONS_PER_HISTORY)))

    def get_relation_mask(self, *kinds: str) -> np.ndarray:
        """Return, per relation, whether its kind is one of `kinds`."""
        return np.array([relation.partition(":")[0] in kinds for relation in self.relations])

    def get_history_mask(self, users: UserEdges) -> np.ndarray:
        """Return, per edge, whether it is part of its user's history."""
        return self.is_history_relation[users.relations] & users.is_recent

    def iterate_shards(self, limit: int | None = None) -> Iterator[UserEdges]:
        """Yield the non-empty shards among the first `limit`. Users are sharded by hash, so that is a random sample."""
        return self.map_shards(lambda users: users, limit)

    def map_shards[Result](
        self, function: Callable[[UserEdges], Result], limit: int | None = None, *, sort_edges: bool = True
    ) -> Iterator[Result]:
        """Apply `function` to the non-empty shards in threads, and yield the results in shard order.

        With `sort_edges=False` the sort is skipped, and `function` must not use `UserEdges.is_recent`.
        """

        def process_shard(shard_index: int) -> list[Result]:
            users = self._first_shard if shard_index == 0 else self._read_shard(shard_index, sort_edges)
            return [function(users)] if users else []

        return chain.from_iterable(_map_with_prefetch(process_shard, range(self.manifest.shard_count)[:limit]))

    @property
    def _sample_shard(self) -> UserEdges:
        return self._first_shard or next(self.iterate_shards())

    @cached_property
    def _first_shard(self) -> UserEdges | None:
        """Cached, because every step reads it and it is often the only shard."""
        return self._read_shard(0, sort_edges=True)

    def _read_shard(self, shard_index: int, sort_edges: bool) -> UserEdges | None:
        if not (table := self.snapshot.read_user_edges(shard_index)):
            return None
        user_ids = np.sort(pc.unique(table["head"]).to_numpy())
        heads = encode_values(table["head"], user_ids)
        tails = encode_values(table["tail"], self.node_ids)
        relations = _encode_relations(self.snapshot, table)
        ages = pc.days_between(table["day"], self.manifest.as_of).fill_null(0).to_numpy().astype(np.int32)
        order = compute_row_order(heads, ages, relations, tails) if sort_edges else slice(None)
        return UserEdges(
            heads=heads[order],
            relations=relations[order],
            tails=tails[order],
            user_ids=user_ids,
            ages=ages[order],
            event_counts=table["events"].fill_null(0).to_numpy().astype(np.float32)[order],
            spend=table["spend"].fill_null(0).to_numpy().astype(np.float32)[order],
        )


def _scan_shard(snapshot: Snapshot, shard_index: int) -> tuple[int, pa.Array]:
    """Return a shard's user count and its distinct tails."""
    if not (table := snapshot.read_user_edges(shard_index, ["head", "tail"])):
        return 0, pa.array([], pa.int64())
    return len(pc.unique(table["head"])), pc.unique(table["tail"])


def _encode_relations(snapshot: Snapshot, edges: pa.Table) -> np.ndarray:
    indices = pc.index_in(edges["relation"], pa.array(snapshot.manifest.relations))
    if indices.null_count:
        raise CorruptSnapshotError(snapshot.directory, "an edge has a relation that is not in `relations`")
    return indices.to_numpy()


def _map_with_prefetch[Result](function: Callable[[int], Result], shard_indices: Iterable[int]) -> Iterator[Result]:
    """Map in threads, with a bounded number of pending results, because all shards may not fit in memory."""
    pending = deque[Future[Result]]()
    with ThreadPoolExecutor(_MAX_WORKERS) as pool:
        for shard_index in shard_indices:
            pending.append(pool.submit(function, shard_index))
            if len(pending) > _MAX_WORKERS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
