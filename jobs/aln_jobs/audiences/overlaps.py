"""Counts the users whom each pair of audiences shares."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.graph.entities import build_user_entity
from aln_jobs.spark.dataframes import map_values


def compute_overlaps(members: DataFrame, campaign_names: list[str]) -> DataFrame:
    """Return rows of `audience_overlaps`. `members` has `user_id`, and `campaign_index` into `campaign_names`."""
    memberships = members.select(build_user_entity().id.alias("entity"), "campaign_index").repartition("entity")
    partial_counts = memberships.mapInArrow(_count_shared_users, "campaign int, other int, user_count long")
    pair_counts = (
        partial_counts.where("campaign != other").groupBy("campaign", "other").agg(F.sum("user_count").alias("people"))
    )
    names_by_index = dict(enumerate(campaign_names))
    return pair_counts.withColumns(
        {column: map_values(names_by_index, "string", F.col(column)) for column in ("campaign", "other")}
    )


def _count_shared_users(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Count pairs with a sparse product, because a self-join gives thousands of rows for a user in fifty audiences."""
    from scipy.sparse import csr_array

    if not (batches := list(filter(len, batches))):
        return
    entities, campaign_indices = (column.to_numpy() for column in pa.Table.from_batches(batches).columns)
    user_indices = np.unique(entities, return_inverse=True)[1]
    incidence_matrix = csr_array((np.ones(len(entities), np.int64), (user_indices, campaign_indices)))
    pairs = (incidence_matrix.T @ incidence_matrix).tocoo()
    yield pa.record_batch(
        {"campaign": pairs.row.astype(np.int32), "other": pairs.col.astype(np.int32), "user_count": pairs.data}
    )
