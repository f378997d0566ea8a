"""Times the scorers without Spark, on one core: 100 campaigns of 5% each, from their seeds to all users' scores."""

import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.evaluation.backtest import Backtest
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.pseudo_campaigns import PseudoCampaigns
from aln_jobs.ml.scorers.base import SupportsPrefilter, compute_scores
from aln_jobs.ml.scorers.registry import load_scorer
from aln_jobs.ml.threshold import plan_selection
from aln_schemas.artifacts.model import BACKTEST_DIRECTORY

_CAMPAIGN_COUNT = 100
_AUDIENCE_SHARE = 0.05


def compare_scorers(workspace_directory: Path) -> tuple[float, float]:
    """Return the speedup of `ranker` over `xgboost`, and the ratio of its recall with and without the prefilter.

    The campaigns come from the model's backtest, which has the later conversions. For timing, the backtest's users are
    scored repeatedly until their number equals the workspace's user count.
    """
    model_directory = max(workspace_directory.glob("lake/artifacts/models/2*"))
    embeddings_directory = max(workspace_directory.glob("lake/artifacts/vectors/2*"))
    user_count = sum(pq.read_metadata(path).num_rows for path in embeddings_directory.glob("gcn/users/*"))
    backtest = Backtest.from_directory(model_directory / BACKTEST_DIRECTORY)
    embeddings = backtest.cutoff_embeddings
    users = embeddings.users
    campaigns = PseudoCampaigns.from_embeddings(embeddings, backtest.latest_embeddings)
    nodes = campaigns.sample_nodes(_CAMPAIGN_COUNT, np.random.default_rng(1))
    cases = [campaigns.create_rule_case(node) for node in nodes]

    def measure_seconds(scorer_name: str) -> float:
        batch_sizes = (min(len(users), user_count - start) for start in range(0, user_count, len(users)))
        batches = (users.take_rows(np.arange(size)) for size in batch_sizes)
        start_time = time.perf_counter()
        with threadpool_limits(1):
            for _ in _score_batches(scorer_name, model_directory, embeddings, cases, batches, use_prefilter=True):
                pass
        return time.perf_counter() - start_time

    def measure_recall(*, use_prefilter: bool) -> float:
        (scores,) = _score_batches("ranker", model_directory, embeddings, cases, [users], use_prefilter=use_prefilter)
        return float(np.mean([_compute_recall(case, column) for case, column in zip(cases, scores.T, strict=True)]))

    ranker_seconds = measure_seconds("ranker")
    xgboost_seconds = measure_seconds("xgboost")
    print(f"| scoring on one core: ranker, xgboost | {ranker_seconds:.1f}, {xgboost_seconds:.1f} | | | | |", flush=True)
    return xgboost_seconds / ranker_seconds, measure_recall(use_prefilter=True) / measure_recall(use_prefilter=False)


def _score_batches(
    scorer_name: str,
    model_directory: Path,
    embeddings: EmbeddingSet,
    cases: Sequence[EvaluationCase],
    batches: Iterable[UserBatch],
    *,
    use_prefilter: bool,
) -> Iterator[np.ndarray]:
    """Fit the campaigns, plan the selection as `audiences.top_k` does, and score each batch."""
    scorer = load_scorer(scorer_name, embeddings, embeddings.sample, model_directory)
    models = [scorer.fit_campaign(case.to_seed_set(embeddings)) for case in cases]
    sample_scores = compute_scores(scorer, embeddings.sample, models)
    if use_prefilter and isinstance(scorer, SupportsPrefilter):
        for case, column in zip(cases, sample_scores.T, strict=True):
            column[case.excluded_indices[case.excluded_indices < len(column)]] = np.nan
        eligible_counts = np.count_nonzero(~np.isnan(sample_scores), axis=0).tolist()
        requested_sizes = [round(_AUDIENCE_SHARE * count) for count in eligible_counts]
        selection_plan = plan_selection(
            sample_scores, requested_sizes, eligible_counts, [None] * len(cases), use_prefilter=True
        )
        models = scorer.fit_prefilters(embeddings.sample, models, sample_scores, selection_plan.prefilter_thresholds)
    return (compute_scores(scorer, users, models) for users in batches)


def _compute_recall(case: EvaluationCase, scores: np.ndarray) -> float:
    candidates = case.select_candidates(np.ones(len(scores), bool))
    members = candidates[np.argsort(-scores[candidates], kind="stable")[: round(_AUDIENCE_SHARE * len(candidates))]]
    return float(np.isin(case.converter_indices, members).mean())
