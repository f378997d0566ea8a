"""Backtests scorers on the workspace's history.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.locking import acquire_write_lock, open_spark_stage
from aln_jobs.pipeline.scoring.inputs import load_campaigns, load_selector_inputs
from aln_jobs.pipeline.workflows.backtest_setup import (
    DEFAULT_PSEUDO_CAMPAIGN_COUNT,
    open_temporary_backtest,
    prepare_snapshot,
    sample_pseudo_cases,
)
from aln_jobs.pipeline.workflows.evaluation_request import EvaluationRequest
from aln_schemas.errors import RunError, SettingsError
from aln_schemas.scorers import DEFAULT_SCORER
from aln_schemas.tables import EVALUATIONS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

if TYPE_CHECKING:
    from aln_jobs.ml.evaluation.backtest import Backtest
    from aln_jobs.ml.evaluation.cases import EvaluationCase

logger = logging.getLogger(__name__)

_BASELINE_SCORERS = ("xgboost", "logistic", "most_active")
_MIN_PSEUDO_CAMPAIGN_COUNT = 2
_REPLACEMENT_KEY = ("as_of", "made_by", "method", "campaign")


@dataclass(frozen=True)
class EvaluationReport:
    """The rows that an evaluation has committed to `evaluations`, grouped by method."""

    rows: list[dict[str, Any]]
    median_audience_fraction: float

    def to_arrow(self) -> pa.Table:
        """Return the rows with all columns of `evaluations`."""
        return pa.table({name: [row.get(name) for row in self.rows] for name in EVALUATIONS.column_names})


def evaluate_scorers(
    context: PipelineContext, parameters: RunParameters, request: EvaluationRequest
) -> EvaluationReport:
    """Update the snapshot, backtest the scorers of `request`, and commit the results to `evaluations`.

    A workspace without campaigns is evaluated on pseudo-campaigns.
    """
    prepare_snapshot(context, parameters, uses_pseudo_campaigns=bool(request.pseudo_campaign_count))

    from aln_jobs.ml.evaluation.metrics import list_metrics
    from aln_jobs.ml.evaluation.results import PSEUDO_METHOD, EvaluationResults

    campaigns = [] if request.pseudo_campaign_count else _load_selected_campaigns(context, parameters)
    campaign_scorers = sorted({campaign.config.scorer for campaign in campaigns} or {DEFAULT_SCORER})
    scorers = request.scorers or (*campaign_scorers, *_BASELINE_SCORERS)
    rows: list[dict[str, Any]] = []
    with open_temporary_backtest(
        context, parameters.as_of, [*scorers, request.baseline], request.backtest_days, {}
    ) as backtest:
        if campaigns:
            cases_by_method = _build_cases(context, parameters, campaigns, backtest)
        else:
            pseudo_cases = sample_pseudo_cases(backtest, request.pseudo_campaign_count, _MIN_PSEUDO_CAMPAIGN_COUNT)
            cases_by_method = {PSEUDO_METHOD: pseudo_cases}
        for method, cases in cases_by_method.items():
            results = EvaluationResults(backtest, method, cases, list_metrics(request.audience_fractions))
            rows += results.compare_scorers(scorers, request.baseline)

    definition_hashes = {campaign.name: campaign.definition_hash for campaign in campaigns}
    constant_columns = {"as_of": parameters.as_of, "made_by": "evaluate"}
    rows = [row | constant_columns | {"definition": definition_hashes.get(row["campaign"])} for row in rows]
    row_filter = RowFilter({column: {row[column] for row in rows} for column in _REPLACEMENT_KEY})
    with acquire_write_lock(context, parameters, "evaluate"):
        context.tables.commit_writes(TableWrite(EVALUATIONS, rows, ReplaceWhere(row_filter)))
    return EvaluationReport(rows, request.median_audience_fraction)


def _load_selected_campaigns(context: PipelineContext, parameters: RunParameters) -> list[ResolvedCampaign]:
    """Resolve the named campaigns, or all, whether or not they are active. Warn of the invalid ones."""
    names = parameters.campaign_names
    configs = context.campaigns.select_campaigns(names)  # includes the campaigns that the named ones exclude
    campaigns, load_errors = load_campaigns(
        context, {name: config for name, config in configs.valid_campaigns.items() if not names or name in names}
    )
    errors = [*configs.errors.values(), *load_errors.values()]
    if errors and not campaigns:
        raise SettingsError("\n".join(map(str, errors)))
    for error in errors:
        logger.warning("%s", error)
    return campaigns


def _build_cases(
    context: PipelineContext, parameters: RunParameters, campaigns: Sequence[ResolvedCampaign], backtest: "Backtest"
) -> dict[str, list["EvaluationCase"]]:
    from aln_jobs.audiences.evaluation_cases import build_campaign_cases

    with open_spark_stage(context, parameters, "evaluate", "Find each campaign's seeds and converters"):
        inputs = load_selector_inputs(context, parameters, [campaign.seeds for campaign in campaigns])
        campaign_cases = build_campaign_cases(campaigns, backtest, inputs, parameters.as_of)
    skip_reasons = campaign_cases.skip_reasons.values()
    if not campaign_cases.cases_by_method:
        hint = f"Increase --days, or evaluate pseudo-campaigns with --pseudo {DEFAULT_PSEUDO_CAMPAIGN_COUNT}."
        raise RunError("\n".join([*skip_reasons, hint]))
    for reason in skip_reasons:
        logger.warning("%s", reason)
    return campaign_cases.cases_by_method
