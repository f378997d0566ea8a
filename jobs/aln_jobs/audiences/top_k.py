"""Selects the highest-scoring eligible users of all campaigns in one pass over the population."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.population import Population
from aln_jobs.ml.batch_scoring import CANDIDATE_SCHEMA, SCORING_COLUMNS, BatchScorer
from aln_jobs.ml.data.embeddings import SAMPLE_SIZE
from aln_jobs.ml.threshold import plan_selection
from aln_jobs.spark.dataframes import checkpoint_dataframe, map_values
from aln_schemas.config.campaign import Campaign


def sample_users(population: Population) -> pa.Table:
    """Collect the users with the lowest entity ids. Ids are hashes, so the sample is uniform and deterministic."""
    sample = population.users.orderBy("entity").limit(SAMPLE_SIZE)
    rows = population.join_embeddings(F.broadcast(sample)).select("entity", *SCORING_COLUMNS)
    return rows.toArrow().sort_by("entity")


def select_top_k(
    population: Population,
    sample: pa.Table,
    batch_scorer: BatchScorer,
    campaigns: Mapping[int, Campaign],
    funnels: Mapping[int, FunnelCounts],
) -> tuple[DataFrame, dict[int, int]]:
    """Select the audience of each campaign in `batch_scorer`. Ties are broken by `user_id`.

    Returns:
        The members (campaign_index, user_id, score, rank), and their count by campaign index.
    """
    indices = list(batch_scorer.campaign_models)
    sample_scores = batch_scorer.score_rows(sample)
    selection_plan = plan_selection(
        sample_scores,
        [campaigns[index].get_requested_size(funnels[index].eligible) for index in indices],
        [funnels[index].eligible for index in indices],
        [campaigns[index].min_score for index in indices],
        use_prefilter=len(sample) == SAMPLE_SIZE,  # a smaller sample is the whole population
    )
    while True:
        prefiltered_scorer = batch_scorer.fit_prefilters(sample, sample_scores, selection_plan.prefilter_thresholds)
        requested_sizes = dict(zip(indices, selection_plan.requested_sizes, strict=True))
        members = _rank_users(population, prefiltered_scorer, selection_plan.score_thresholds, requested_sizes)
        counts = dict.fromkeys(indices, 0) | dict(map(tuple, members.groupBy("campaign_index").count().collect()))
        # A threshold is an estimate. If one retained too few users, the campaigns are ranked again without it.
        relaxed_plan = selection_plan.relax_thresholds([counts[index] for index in indices])
        if relaxed_plan is None:
            return members, counts
        selection_plan = relaxed_plan


def _rank_users(
    population: Population, batch_scorer: BatchScorer, thresholds: np.ndarray, requested_sizes: Mapping[int, int]
) -> DataFrame:
    users = population.join_embeddings(population.users.hint("shuffle_hash"))
    broadcast_scorer = users.sparkSession.sparkContext.broadcast(batch_scorer)

    def select_candidates(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return broadcast_scorer.value.select_candidates(thresholds, batches)

    candidates = users.select(*SCORING_COLUMNS).mapInArrow(select_candidates, CANDIDATE_SCHEMA)
    by_descending_score = Window.partitionBy("campaign_index").orderBy(F.desc("score"), "user_id")
    ranked_users = candidates.withColumn("rank", F.row_number().over(by_descending_score))
    requested_size = map_values(requested_sizes, "long", F.col("campaign_index"))
    members = checkpoint_dataframe(ranked_users.where(F.col("rank") <= requested_size))
    broadcast_scorer.unpersist()
    return members
