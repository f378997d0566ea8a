"""The functions that Spark executors run on Arrow batches."""

import pickle
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.data.users import ArrowRows, UserBatch
from aln_jobs.ml.scorers.base import Scorer, SupportsPrefilter, compute_scores
from aln_jobs.ml.traits import TraitAnalyzer

SCORING_COLUMNS = ("user_id", "vector", "bias", "history", "ineligible_campaigns")
CAMPAIGN_MODEL_SCHEMA = "campaign_index int, campaign_model binary"
TRAITS_SCHEMA = (
    "campaign_index int, entity long, everyone double, "
    "audience double, marks_audience double, seeds double, marks_seeds double"
)
CANDIDATE_SCHEMA = "campaign_index int, user_id string, score double"


def fit_campaign_model(scorer: Scorer[Any], target_items: Mapping[int, np.ndarray], seed_rows: pa.Table) -> pa.Table:
    """Fit one campaign, and return its pickled model as a row of `CAMPAIGN_MODEL_SCHEMA`.

    Args:
        scorer: The campaign's scorer.
        target_items: The item nodes of each rule-based campaign, by campaign index.
        seed_rows: Columns campaign_index, entity, value, vector, bias and history.
    """
    seed_rows = seed_rows.sort_by("entity")  # makes floating-point sums deterministic
    campaign_items = target_items.get(seed_rows["campaign_index"][0].as_py(), np.empty(0, int))
    model = scorer.fit_campaign(SeedSet(UserBatch.from_arrow(seed_rows), campaign_items, seed_rows["value"].to_numpy()))
    return pa.table({"campaign_index": seed_rows["campaign_index"][:1], "campaign_model": [pickle.dumps(model)]})


def compute_campaign_traits(analyzer: TraitAnalyzer, user_rows: pa.Table) -> pa.Table:
    """Return one campaign's rows of `TRAITS_SCHEMA`.

    Args:
        analyzer: Holds the population prevalence.
        user_rows: Sampled members and seeds, with columns campaign_index, is_seed, vector, bias and history.
    """
    users = UserBatch.from_arrow(user_rows)
    is_seed = user_rows["is_seed"].to_numpy()
    columns = analyzer.compute_traits(
        audience=users.take_rows(np.flatnonzero(~is_seed)), seeds=users.take_rows(np.flatnonzero(is_seed))
    )
    return pa.table({"campaign_index": pa.repeat(user_rows["campaign_index"][0], len(columns["entity"])), **columns})


@dataclass(frozen=True)
class BatchScorer:
    """A scorer and its fitted models by campaign index. Input rows have the `SCORING_COLUMNS`."""

    scorer: Scorer[Any]
    campaign_models: dict[int, Any]

    def score_rows(self, rows: ArrowRows) -> np.ndarray:
        """Return shape [users, campaigns], with NaN where the user is ineligible for the campaign."""
        scores = compute_scores(self.scorer, UserBatch.from_arrow(rows), list(self.campaign_models.values()))
        ineligible_campaigns = rows["ineligible_campaigns"]
        column_indices = pc.index_in(pc.list_flatten(ineligible_campaigns), self._campaign_indices)
        row_indices = pc.list_parent_indices(ineligible_campaigns).filter(column_indices.is_valid())
        scores[np.asarray(row_indices), np.asarray(column_indices.drop_null())] = np.nan
        return scores

    def fit_prefilters(self, sample_rows: ArrowRows, sample_scores: np.ndarray, thresholds: np.ndarray) -> Self:
        """Return a copy that skips users who are unlikely to reach `thresholds`, if the scorer supports prefilters."""
        if not isinstance(self.scorer, SupportsPrefilter) or not np.isfinite(thresholds).any():
            return self
        sample = UserBatch.from_arrow(sample_rows)
        models = self.scorer.fit_prefilters(sample, list(self.campaign_models.values()), sample_scores, thresholds)
        return replace(self, campaign_models=dict(zip(self.campaign_models, models, strict=True)))

    def select_candidates(self, thresholds: np.ndarray, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield rows of `CANDIDATE_SCHEMA` for the eligible users whose score reaches the campaign's threshold."""
        for rows in filter(len, batches):
            scores = self.score_rows(rows)
            row_indices, column_indices = np.nonzero(scores >= thresholds)
            yield pa.record_batch(
                {
                    "campaign_index": self._campaign_indices.take(column_indices),
                    "user_id": rows["user_id"].take(row_indices),
                    "score": scores[row_indices, column_indices],
                }
            )

    @property
    def _campaign_indices(self) -> pa.Array:
        return pa.array(self.campaign_models, pa.int32())
