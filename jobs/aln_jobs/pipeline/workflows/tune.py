"""Searches training hyperparameters by backtesting them.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.workflows.backtest_setup import open_temporary_backtest, prepare_snapshot, sample_pseudo_cases
from aln_jobs.pipeline.workflows.evaluation_request import EvaluationRequest
from aln_schemas.scorers import DEFAULT_SCORER

if TYPE_CHECKING:
    import numpy as np

    from aln_jobs.ml.evaluation.metrics import Estimate

logger = logging.getLogger(__name__)

_MIN_PSEUDO_CAMPAIGN_COUNT = 10


@dataclass(frozen=True)
class TuningReport:
    """The outcome of a hyperparameter search."""

    training: dict[str, float]  # for aln.yaml: the best values if `is_improvement`, else the current ones
    recall_ratio: "Estimate"  # of the best values to the current ones, on campaigns that the search did not use
    is_improvement: bool


def tune_training(
    context: PipelineContext,
    parameters: RunParameters,
    request: EvaluationRequest,
    *,
    trial_count: int = 10,
    embedding_dimensions: Sequence[int] = (),
    learning_rates: Sequence[float] = (),
    margins: Sequence[float] = (),
) -> TuningReport:
    """Search `dim`, `learning_rate` and `margin` for the first scorer of `request`. Empty sequences mean the defaults.

    The search uses pseudo-campaigns, because a model serves every campaign and a few real ones are too noisy.
    """
    prepare_snapshot(context, parameters, uses_pseudo_campaigns=True)

    from aln_jobs.ml.evaluation.backtest import average_by_campaign, evaluate_scores
    from aln_jobs.ml.evaluation.metrics import Metric
    from aln_jobs.ml.evaluation.tuning import DEFAULT_GRID, Hyperparameters, tune_hyperparameters

    training = context.config.training
    scorer = next(iter(request.scorers), DEFAULT_SCORER)
    requested_values = {"dim": embedding_dimensions, "learning_rate": learning_rates, "margin": margins}
    grid = {name: requested_values[name] or default_values for name, default_values in DEFAULT_GRID.items()}
    if training.loss != "margin" and scorer != "similarity":
        logger.info("`margin` is not searched: it applies only with `loss: margin`, or to the scorer `similarity`.")
        del grid["margin"]
    metrics = [Metric("recall", audience_fraction) for audience_fraction in request.audience_fractions]

    def compute_recalls(overrides: Hyperparameters) -> "np.ndarray":
        with open_temporary_backtest(context, parameters.as_of, [scorer], request.backtest_days, overrides) as backtest:
            embeddings = backtest.cutoff_embeddings
            cases = sample_pseudo_cases(backtest, request.pseudo_campaign_count, _MIN_PSEUDO_CAMPAIGN_COUNT)
            scores = backtest.score_cases(scorer, embeddings, cases)
            return average_by_campaign(evaluate_scores(scores, cases, embeddings.users.is_warm, metrics)).mean(1)

    current_values = {name: getattr(training, name) for name in grid}
    result = tune_hyperparameters(compute_recalls, current_values, grid, trial_count)
    is_improvement = bool(result.recall_ratio.low > 1)
    return TuningReport(
        result.best_parameters if is_improvement else current_values, result.recall_ratio, is_improvement
    )
