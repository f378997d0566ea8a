"""Measures how many user and item ids of each source occur in the other sources."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.batch import SourceBatch


@dataclass(frozen=True)
class IdOverlap:
    """The overlap of one source's ids with those of the other sources in the same id namespace.

    Attributes:
        namespace: `users`, `<service> users` for service-local user ids, or `<service> items`.
        id_count: The number of distinct ids in the source.
        common_counts: How many of them each other source has, by source key.
    """

    source_key: str
    namespace: str
    id_count: int
    common_counts: dict[str, int]

    def format_line(self) -> str:
        """Format the overlaps as percentages, with a hint if all are zero."""
        shares = ", ".join(f"{count / self.id_count:.0%} in {key}" for key, count in self.common_counts.items())
        hint = "" if any(self.common_counts.values()) else ". Check that the ids have the same format."
        return f"{self.source_key} has {self.id_count:,} {self.namespace}: {shares}{hint}"


def select_source_ids(batches: Sequence[SourceBatch], local_id_services: Sequence[str]) -> DataFrame | None:
    """Return the `namespace`, `source_key` and `id` of each id in the batches, or None if no batch has an id column.

    A source derived from a preset is omitted, since it has the ids of its event source.
    """
    dataframes = [
        ids
        for batch in batches
        if not batch.load_plan.is_from_preset
        for ids in _select_batch_ids(batch, local_id_services)
    ]
    return reduce(DataFrame.union, dataframes) if dataframes else None


def compute_id_overlaps(source_ids: DataFrame) -> list[IdOverlap]:
    """Compare each source, except item catalogs and user lists, with the others in its namespaces.

    Args:
        source_ids: Columns `namespace`, `source_key` and `id`. It may contain duplicates.
    """
    ids = source_ids.groupBy("namespace", "id").agg(F.array_sort(F.collect_set("source_key")).alias("source_keys"))
    pair_counts: Counter[tuple[str, str, str]] = Counter()
    for namespace, source_keys, count in ids.groupBy("namespace", "source_keys").count().collect():
        pair_counts.update({(namespace, key, other_key): count for key in source_keys for other_key in source_keys})
    sources = sorted({(namespace, key) for namespace, key, _ in pair_counts})
    overlaps = []
    for namespace, key in sources:
        common_counts = {
            other_key: pair_counts[namespace, key, other_key]
            for other_namespace, other_key in sources
            if other_namespace == namespace and other_key != key
        }
        if common_counts and not key.startswith(("items.", "users.")):
            overlaps.append(IdOverlap(key, namespace, pair_counts[namespace, key, key], common_counts))
    return overlaps


def _select_batch_ids(batch: SourceBatch, local_id_services: Sequence[str]) -> Iterator[DataFrame]:
    load_plan = batch.load_plan
    service = getattr(load_plan.source, "service", None)
    user_namespace = f"{service} users" if service in local_id_services else "users"
    item_namespace = f"{service} items"
    id_columns = {
        "events": {user_namespace: F.col("user_id"), item_namespace: F.col("item_id")},
        "items": {item_namespace: F.col("id")},
        "users": {"users": F.col("id")},
        "identities": {user_namespace: F.col("alias"), "users": F.col("user_id")},
        "opt_outs": {user_namespace: F.col("keys")[0]} if getattr(load_plan.source, "user", None) else {},
    }
    for namespace, id_column in id_columns.get(load_plan.section, {}).items():
        columns = (F.lit(namespace).alias("namespace"), F.lit(load_plan.key).alias("source_key"), id_column.alias("id"))
        yield batch.accepted_rows.select(*columns).where("id IS NOT NULL")
