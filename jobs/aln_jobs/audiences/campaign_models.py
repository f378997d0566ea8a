"""Fits each campaign's model and computes its traits in the executors. Only the results reach the driver."""

import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.population import Population
from aln_jobs.graph.entities import build_user_entity
from aln_jobs.ml.batch_scoring import CAMPAIGN_MODEL_SCHEMA, TRAITS_SCHEMA, compute_campaign_traits, fit_campaign_model
from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.seeds import MAX_SEED_COUNT
from aln_jobs.ml.scorers.base import Scorer
from aln_jobs.ml.traits import TraitAnalyzer
from aln_jobs.spark.dataframes import map_values

_TRAIT_SAMPLE_SIZE = 2000  # users of each audience, and of its seeds
_SEED_OVERSAMPLING_FACTOR = 1.25
_ENTITY_ID_RANGE = 2.0**64
_PARTITIONS_PER_CORE = 4


def collect_item_nodes(seed_items: DataFrame | None, embeddings: EmbeddingSet) -> dict[int, np.ndarray]:
    """Return the node indices of `UserLabels.seed_items` by campaign index. An item without edges has no node."""
    if seed_items is None:
        return {}
    rows = seed_items.groupBy("campaign_index").agg(F.collect_list("tail")).collect()
    return {index: embeddings.nodes.find_nodes(np.array(entity_ids)) for index, entity_ids in rows}


def fit_campaign_models(
    population: Population,
    seeds: DataFrame,
    funnels: Mapping[int, FunnelCounts],
    item_nodes: dict[int, np.ndarray],
    scorer: Scorer[Any],
) -> dict[int, Any]:
    """Fit `scorer` to at most `MAX_SEED_COUNT` seeds of each campaign, warm seeds first.

    Args:
        seeds: campaign_index, entity, value, is_cold.
        item_nodes: The result of `collect_item_nodes`.

    Returns:
        The campaign models, ordered by campaign index.
    """
    # Entity ids are hashes, so the lowest ones are a uniform sample. Filtering first leaves few rows to sort.
    fractions = {
        index: _SEED_OVERSAMPLING_FACTOR * MAX_SEED_COUNT / max(funnel.seeds - funnel.cold_seeds, 1)
        for index, funnel in funnels.items()
    }
    id_quantile = F.col("entity") / _ENTITY_ID_RANGE + 0.5
    warm_first = Window.partitionBy("campaign_index").orderBy("is_cold", "entity")
    sampled_seeds = (
        seeds.where(id_quantile <= map_values(fractions, "double", F.col("campaign_index")))
        .withColumn("row_number", F.row_number().over(warm_first))
        .where(F.col("row_number") <= MAX_SEED_COUNT)
        .select("campaign_index", "entity", "value")
    )
    seed_rows = _join_embeddings_by_campaign(population, sampled_seeds)
    broadcast_inputs = seeds.sparkSession.sparkContext.broadcast((scorer, item_nodes))

    def fit_group(rows: pa.Table) -> pa.Table:
        return fit_campaign_model(*broadcast_inputs.value, rows)

    model_rows = seed_rows.groupBy("campaign_index").applyInArrow(fit_group, CAMPAIGN_MODEL_SCHEMA).collect()
    broadcast_inputs.destroy()
    return {index: pickle.loads(serialized_model) for index, serialized_model in sorted(model_rows)}


def compute_traits(
    population: Population,
    members: DataFrame,
    member_counts: Mapping[int, int],
    seeds: DataFrame,
    seed_counts: Mapping[int, int],
    analyzer: TraitAnalyzer,
) -> list[dict[str, Any]]:
    """Return rows of `TRAITS_SCHEMA`, from samples of `members` (by `user_id`) and of `seeds` (by `entity`)."""
    member_entities = members.withColumn("entity", build_user_entity().id)
    member_sample = _sample_by_campaign(member_entities, member_counts, is_seed=False)
    sample = member_sample.union(_sample_by_campaign(seeds, seed_counts, is_seed=True))
    user_rows = _join_embeddings_by_campaign(population, sample)
    broadcast_analyzer = sample.sparkSession.sparkContext.broadcast(analyzer)

    def analyze_group(rows: pa.Table) -> pa.Table:
        return compute_campaign_traits(broadcast_analyzer.value, rows)

    traits = user_rows.groupBy("campaign_index").applyInArrow(analyze_group, TRAITS_SCHEMA).toArrow()
    broadcast_analyzer.destroy()
    trait_rows: list[dict[str, Any]] = traits.to_pylist()
    return trait_rows


def _sample_by_campaign(users: DataFrame, user_counts: Mapping[int, int], *, is_seed: bool) -> DataFrame:
    user_count = map_values(user_counts, "long", F.col("campaign_index"))
    is_sampled = F.pmod(F.xxhash64("entity", "campaign_index"), user_count) < _TRAIT_SAMPLE_SIZE
    return users.where(is_sampled).select("campaign_index", "entity", F.lit(is_seed).alias("is_seed"))


def _join_embeddings_by_campaign(population: Population, users: DataFrame) -> DataFrame:
    """Repartition explicitly, because Spark would coalesce so few bytes into one task."""
    partition_count = _PARTITIONS_PER_CORE * users.sparkSession.sparkContext.defaultParallelism
    return population.join_embeddings(F.broadcast(users)).repartition(partition_count, "campaign_index")
