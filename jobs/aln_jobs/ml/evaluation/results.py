"""Converts backtest results to rows of the table `evaluations`.

The column `evaluations.size` is an audience fraction, not a user count.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aln_jobs.ml.evaluation.backtest import Backtest, MetricContributions, average_by_campaign, evaluate_scores
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.metrics import Metric, bootstrap_intervals

type EvaluationRow = dict[str, Any]

# The values of `evaluations.method`.
FORWARD_METHOD = "forward"
PSEUDO_METHOD = "pseudo"
CROSS_VALIDATION_METHOD = "held_back"

# It reads only user histories, so removing a service's events removes all information about that service.
_ABLATION_SCORER = "logistic"


@dataclass(frozen=True)
class EvaluationResults:
    """Evaluates scorers on the cases of one method. The rows lack the columns as_of, made_by and definition."""

    backtest: Backtest
    method: str
    cases: Sequence[EvaluationCase]
    metrics: Sequence[Metric]

    def compare_scorers(self, scorer_names: Sequence[str], baseline_name: str) -> Iterator[EvaluationRow]:
        """Yield the rows of each scorer and of the baseline, with ratios to the baseline."""
        contributions = {name: self._evaluate_scorer(name) for name in dict.fromkeys([*scorer_names, baseline_name])}
        for name, scorer_contributions in contributions.items():
            for row in self._build_rows(scorer_contributions, contributions[baseline_name]):
                yield {"scorer": name, "against": baseline_name} | row

    def ablate_services(self, service_names: Mapping[int, str]) -> Iterator[EvaluationRow]:
        """Yield rows without the events of each service (keyed by entity id), with ratios to using all events."""
        baseline_contributions = self._evaluate_scorer(_ABLATION_SCORER)
        for entity_id, service_name in service_names.items():
            for row in self._build_rows(
                self._evaluate_scorer(_ABLATION_SCORER, excluded_service=entity_id), baseline_contributions
            ):
                yield {"scorer": _ABLATION_SCORER, "against": _ABLATION_SCORER, "without": service_name} | row

    def _evaluate_scorer(self, scorer_name: str, excluded_service: int | None = None) -> MetricContributions:
        if self.method == CROSS_VALIDATION_METHOD:
            embeddings = self.backtest.latest_embeddings
            candidate_mask = np.ones(len(embeddings.users), bool)
        else:
            embeddings = self.backtest.cutoff_embeddings
            candidate_mask = embeddings.users.is_warm
        scores = self.backtest.score_cases(scorer_name, embeddings, self.cases, excluded_service)
        return evaluate_scores(scores, self.cases, candidate_mask, self.metrics)

    def _build_rows(
        self, scorer_contributions: MetricContributions, baseline_contributions: MetricContributions
    ) -> Iterator[EvaluationRow]:
        """Yield rows per campaign, bootstrapped over converters, then for their mean, bootstrapped over campaigns."""
        paired_values: dict[str | None, tuple[np.ndarray, np.ndarray]] = {}
        if self.method != PSEUDO_METHOD:
            paired_values.update(
                {name: (scorer_contributions[name], baseline_contributions[name]) for name in scorer_contributions}
            )
        if len(scorer_contributions) > 1:
            paired_values[None] = (
                average_by_campaign(scorer_contributions),
                average_by_campaign(baseline_contributions),
            )
        for campaign_name, pair in paired_values.items():
            contributions = (
                [scorer_contributions[campaign_name]] if campaign_name else list(scorer_contributions.values())
            )
            for metric, mean, ratio in zip(self.metrics, *bootstrap_intervals(*pair), strict=True):
                yield {
                    "cutoff": self.backtest.cutoff_embeddings.as_of,
                    "method": self.method,
                    "campaign": campaign_name,
                    "measure": metric.name,
                    "size": metric.audience_fraction,
                    "campaigns": len(contributions),
                    "converters": sum(map(len, contributions)),
                    "value": mean.value,
                    "low": mean.low,
                    "high": mean.high,
                    **ratio.to_columns("ratio"),
                }
