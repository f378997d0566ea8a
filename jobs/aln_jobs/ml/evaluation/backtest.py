"""Scores evaluation cases with a model trained as of a past cutoff, and evaluates the rankings."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from aln_jobs.ml.data.embeddings import EmbeddingSet, open_backdated_embeddings
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.metrics import Metric, compute_metric_contributions
from aln_jobs.ml.scorers.base import Scorer, compute_scores
from aln_jobs.ml.scorers.registry import load_scorer
from aln_jobs.ml.training.launcher import run_trainer
from aln_jobs.ml.training.ranker_training import train_rankers
from aln_schemas.artifacts.model import BACKDATED_MODEL_DIRECTORY
from aln_schemas.errors import RunError
from aln_schemas.scorers import RANKER_NAMES, build_trainer_options, get_embedding_set_name

type MetricContributions = Mapping[str, np.ndarray]  # by campaign name, each of shape [converters, metrics]


class InsufficientHistoryError(RunError):
    """The event history is too short for a backtest."""


@dataclass(frozen=True)
class Backtest:
    """A backdated model, with its default embedding set at the cutoff and at the latest date."""

    directory: Path
    cutoff_embeddings: EmbeddingSet
    latest_embeddings: EmbeddingSet

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Open the output of `aln-train backdate`, or the backtest directory of a model."""
        embedding_sets = open_backdated_embeddings(directory)
        if not embedding_sets:
            raise InsufficientHistoryError("The event history is too short for a backtest. Use a smaller --days.")
        return cls(directory, embedding_sets[0], embedding_sets[-1])

    @property
    def model_directory(self) -> Path:
        """The directory of the backdated model."""
        return self.directory / BACKDATED_MODEL_DIRECTORY

    def load_scorer(self, scorer_name: str, embeddings: EmbeddingSet) -> tuple[Scorer[Any], EmbeddingSet]:
        """Return a scorer, and the embedding set that it reads for the date of `embeddings`."""
        directory = embeddings.directory.with_name(get_embedding_set_name(scorer_name))
        if directory != embeddings.directory:
            embeddings = EmbeddingSet.from_directory(directory)
        return load_scorer(scorer_name, embeddings, embeddings.sample, self.model_directory), embeddings

    def score_cases(
        self,
        scorer_name: str,
        embeddings: EmbeddingSet,
        cases: Sequence[EvaluationCase],
        excluded_service: int | None = None,
    ) -> np.ndarray:
        """Return shape [users, cases]. `excluded_service` is the entity id of a service whose events are ignored."""
        if excluded_service is not None:
            embeddings = embeddings.drop_service(excluded_service)
        scorer, embeddings = self.load_scorer(scorer_name, embeddings)
        models = [scorer.fit_campaign(case.to_seed_set(embeddings)) for case in cases]
        return compute_scores(scorer, embeddings.users, models)


def train_backtest(
    snapshot_directory: Path,
    output_directory: Path,
    scorer_names: Collection[str],
    lookback_days: int | None,
    training_overrides: Mapping[str, object],
) -> Backtest:
    """Train as a run would have `lookback_days` before the snapshot's date (by default, one horizon)."""
    options = [*build_trainer_options(scorer_names), f"--training={json.dumps(training_overrides)}"]
    if lookback_days:
        options.append(f"--days={lookback_days}")
    run_trainer("backdate", snapshot_directory, output_directory, *options)
    backtest = Backtest.from_directory(output_directory)
    if ranker_names := set(scorer_names).intersection(RANKER_NAMES):
        train_rankers(backtest.model_directory, ranker_names)
    return backtest


def evaluate_scores(
    scores: np.ndarray, cases: Sequence[EvaluationCase], candidate_mask: np.ndarray, metrics: Sequence[Metric]
) -> MetricContributions:
    """Evaluate scores of shape [users, cases] among the users in `candidate_mask`. Cases of one name are pooled."""
    contributions = defaultdict(list)
    for case, case_scores in zip(cases, scores.T, strict=True):
        candidates = case.select_candidates(candidate_mask)
        is_converter = np.isin(candidates, case.converter_indices)
        contributions[case.name].append(compute_metric_contributions(case_scores[candidates], is_converter, metrics))
    return {name: np.concatenate(arrays) for name, arrays in contributions.items()}


def average_by_campaign(contributions: MetricContributions) -> np.ndarray:
    """Return the metric values, shape [campaigns, metrics]."""
    return np.stack([values.mean(0) for values in contributions.values()])
