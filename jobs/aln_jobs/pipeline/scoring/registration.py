"""Updates the small tables that describe the campaigns and the models."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.run_history import serialize_campaign_config
from aln_jobs.ml.scorers.registry import get_ranker_path
from aln_jobs.pipeline.campaign_status import load_campaign_status
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_schemas.artifacts.model import WEIGHTS_METADATA_FILE
from aln_schemas.artifacts.weights import CURVE_KEY, PKGE_WEIGHTS, WEIGHTS_SPECS, PKGEMetadata
from aln_schemas.errors import AlnError
from aln_schemas.tables import CAMPAIGNS, MODELS, TRAINING_CURVES
from aln_schemas.tables.campaigns import SEED_FUNNEL
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import ReplaceWhere, TableWrite


def register_campaigns(
    context: PipelineContext,
    parameters: RunParameters,
    attempted_names: Collection[str],
    errors: Mapping[str, AlnError],
    funnels: Mapping[str, FunnelCounts],
) -> None:
    """Update `campaigns`. A campaign that is not in `attempted_names` retains its stored error."""
    status = load_campaign_status(context, parameters)
    stored_rows = {row["campaign"]: row for row in context.tables.read_rows(CAMPAIGNS)}
    rows: dict[str, dict[str, Any]] = {}
    for name in sorted({*context.campaigns.files, *status.latest_runs}):
        state = status.get_state(name)
        config = context.campaigns.valid_campaigns.get(name)
        latest_run = status.latest_runs.get(name, {})
        stored_row = stored_rows.get(name, {})
        error = errors.get(name) if name in attempted_names else stored_row.get("problem")
        is_failing = bool(error) and state in ("live", "waiting")
        attempted_funnel = funnels[name].to_columns() if name in funnels else stored_row
        funnel_columns = attempted_funnel if is_failing else latest_run
        rows[name] = {
            "campaign": name,
            "state": "failing" if is_failing else state,
            "problem": str(error) if is_failing else None,
            "as_of": latest_run.get("as_of"),
            "settings": serialize_campaign_config(config) if config else None,
            **{column: funnel_columns.get(column) for column in SEED_FUNNEL},
        }
    if rows != stored_rows:
        context.tables.commit_writes(TableWrite(CAMPAIGNS, list(rows.values())))


def register_model(context: PipelineContext, model_directory: Path) -> None:
    """Add the model in `model_directory`, if there is one, to `models` and `training_curves`."""
    if not (metadata_path := model_directory / WEIGHTS_METADATA_FILE).exists():
        return
    version = model_directory.name
    metadata_by_network = json.loads(metadata_path.read_text())
    recalls = _read_ranker_recalls(model_directory)
    scope = f"registered/{version}"
    expected = {"of": [*metadata_by_network, *recalls]}
    if context.checkpoints.is_up_to_date(scope, expected):
        return
    curve_rows = [
        {"model_version": version, **point, "network": WEIGHTS_SPECS[network].title, "round": epoch}
        for network, network_metadata in metadata_by_network.items()
        for epoch, point in enumerate(network_metadata[CURVE_KEY], 1)
    ]
    metadata = PKGEMetadata.from_dict(metadata_by_network[PKGE_WEIGHTS.name])
    model_row = {
        "model_version": version,
        "as_of": metadata.as_of,
        "parent": metadata.parent,
        "horizon_days": metadata.horizon_days,
        "settings": json.dumps(metadata.training.to_dict()),
        "ranker_recall": recalls.get("blend"),
        "most_active_recall": recalls.get("most_active"),
    }
    mode = ReplaceWhere(RowFilter({"model_version": [version]}))
    context.tables.commit_writes(TableWrite(TRAINING_CURVES, curve_rows, mode), TableWrite(MODELS, [model_row], mode))
    context.checkpoints.record_values(scope, expected)


def _read_ranker_recalls(model_directory: Path) -> dict[str, float]:
    """Return the validation recalls by their stored keys. Loading the `RankerModel` would import XGBoost."""
    path = get_ranker_path(model_directory, "ranker")
    return dict(json.loads(path.read_text())["validation"].get("recall", {})) if path.exists() else {}
