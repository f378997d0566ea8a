"""Backtests each campaign once for each model, so that its report has an assessment. This trains no model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.scoring.inputs import load_selector_inputs
from aln_jobs.storage.entity_names import find_entity_names
from aln_schemas.artifacts.model import BACKTEST_DIRECTORY
from aln_schemas.artifacts.weights import WEIGHTS_PATTERN
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.scorers import DEFAULT_EMBEDDING_SET, get_embedding_set_name
from aln_schemas.tables import EVALUATIONS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite

if TYPE_CHECKING:
    from aln_jobs.ml.evaluation.backtest import Backtest
    from aln_jobs.ml.evaluation.cases import EvaluationCase

_SCOPE = "reviews"
_AUDIENCE_FRACTIONS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_BASELINE_SCORER = "most_active"
_ABLATION_AUDIENCE_SIZE = 0.1
_MAX_ABLATION_SEED_COUNT = 1000  # each campaign is fitted once more for each service
_UNSUPPORTED_REASON = "A run backtests only with the ranker's embeddings, and with enough history. Try `aln evaluate`."


def run_automatic_backtests(
    context: PipelineContext, parameters: RunParameters, campaigns: Sequence[ResolvedCampaign], model_version: str
) -> None:
    """Backtest those of `campaigns` whose definition has not been backtested with `model_version`."""
    table_ids = context.tables.get_table_ids(EVALUATIONS)
    fingerprints = {
        campaign.name: compute_fingerprint(model_version, campaign.definition_hash, table_ids) for campaign in campaigns
    }
    stale_names = context.checkpoints.find_stale_keys(_SCOPE, fingerprints)
    if not stale_names:
        return
    stale_campaigns = [campaign for campaign in campaigns if campaign.name in stale_names]
    directory = context.artifacts.get_directory("models", model_version, (WEIGHTS_PATTERN,)) / BACKTEST_DIRECTORY
    supported_campaigns = {
        campaign.name: campaign
        for campaign in stale_campaigns
        if directory.is_dir() and get_embedding_set_name(campaign.config.scorer) == DEFAULT_EMBEDDING_SET
    }
    skip_reasons = dict.fromkeys(stale_names.difference(supported_campaigns), _UNSUPPORTED_REASON)
    if supported_campaigns:
        skip_reasons |= _publish_evaluations(context, parameters, supported_campaigns, directory)
    context.checkpoints.record_values(
        _SCOPE,
        {
            campaign.name: {"inputs": fingerprints[campaign.name], "obstacle": skip_reasons.get(campaign.name)}
            for campaign in stale_campaigns
        },
    )


def _publish_evaluations(
    context: PipelineContext, parameters: RunParameters, campaigns: Mapping[str, ResolvedCampaign], directory: Path
) -> dict[str, str]:
    """Commit the rows of `evaluations`, and return the skip reason of each campaign that has none."""
    from aln_jobs.audiences.evaluation_cases import build_campaign_cases
    from aln_jobs.ml.evaluation.backtest import Backtest

    backtest = Backtest.from_directory(directory)
    inputs = load_selector_inputs(context, parameters, [campaign.seeds for campaign in campaigns.values()])
    campaign_cases = build_campaign_cases(list(campaigns.values()), backtest, inputs, parameters.as_of)
    nodes = backtest.cutoff_embeddings.nodes
    service_rows = find_entity_names(context.tables, nodes.ids[nodes.is_service].tolist())
    service_names = {entity: row["name"] for entity, row in service_rows.items()}
    rows = [
        row | {"as_of": parameters.as_of, "made_by": "run", "definition": campaigns[row["campaign"]].definition_hash}
        for method, cases in campaign_cases.cases_by_method.items()
        for row in _evaluate_cases(backtest, method, cases, campaigns, service_names)
        if row["campaign"]  # not the mean over campaigns
    ]
    if rows:
        row_filter = RowFilter({"as_of": [parameters.as_of], "made_by": ["run"], "campaign": list(campaigns)})
        context.tables.commit_writes(TableWrite(EVALUATIONS, rows, ReplaceWhere(row_filter)))
    return campaign_cases.skip_reasons


def _evaluate_cases(
    backtest: "Backtest",
    method: str,
    cases: Sequence["EvaluationCase"],
    campaigns: Mapping[str, ResolvedCampaign],
    service_names: Mapping[int, str],
) -> list[dict[str, Any]]:
    """Compare each campaign's scorer with the baseline, and measure what each service contributes."""
    from aln_jobs.ml.evaluation.metrics import Metric
    from aln_jobs.ml.evaluation.results import EvaluationResults

    metrics = [Metric(name, fraction) for fraction in _AUDIENCE_FRACTIONS for name in ("precision", "recall", "lift")]
    rows: list[dict[str, Any]] = []
    for scorer in sorted({campaigns[case.name].config.scorer for case in cases}):
        scorer_cases = [case for case in cases if campaigns[case.name].config.scorer == scorer]
        rows += EvaluationResults(backtest, method, scorer_cases, metrics).compare_scorers([scorer], _BASELINE_SCORER)
    if len(service_names) > 1:
        ablation_cases = [case.limit_seeds(_MAX_ABLATION_SEED_COUNT) for case in cases]
        ablation_metrics = [Metric("recall", _ABLATION_AUDIENCE_SIZE)]
        rows += EvaluationResults(backtest, method, ablation_cases, ablation_metrics).ablate_services(service_names)
    return rows
