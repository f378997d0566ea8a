"""The steps that evaluation and tuning share: the snapshot, a temporary backdated model, and pseudo-campaigns.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import get_stages
from aln_jobs.pipeline.models import require_snapshot_name
from aln_jobs.pipeline.runner import run_stages
from aln_schemas.errors import RunError, SettingsError

if TYPE_CHECKING:
    from aln_jobs.ml.evaluation.backtest import Backtest
    from aln_jobs.ml.evaluation.cases import EvaluationCase

DEFAULT_PSEUDO_CAMPAIGN_COUNT = 60


def prepare_snapshot(context: PipelineContext, parameters: RunParameters, *, uses_pseudo_campaigns: bool) -> None:
    """Validate `parameters.campaign_names`, then run the stages up to `snapshot`."""
    if uses_pseudo_campaigns and parameters.campaign_names:
        raise SettingsError(
            "--pseudo and --tune evaluate pseudo-campaigns, so they take no --campaign.", key="--campaign"
        )
    for name in parameters.campaign_names:
        context.campaigns.require_campaign(name)
    run_stages(context, parameters, get_stages("ingest", "triples", "snapshot"))


@contextmanager
def open_temporary_backtest(
    context: PipelineContext,
    as_of: date,
    scorer_names: Sequence[str],
    lookback_days: int | None,
    training_overrides: Mapping[str, float],
) -> Iterator["Backtest"]:
    """Train a backdated model that is deleted on exit, and so never serves a campaign."""
    from aln_jobs.ml.evaluation.backtest import train_backtest

    snapshot_directory = context.artifacts.get_directory("snapshots", require_snapshot_name(context, as_of))
    with TemporaryDirectory(prefix="aln-backtest-") as temporary_directory:
        output_directory = Path(temporary_directory) / "backtest"
        yield train_backtest(snapshot_directory, output_directory, scorer_names, lookback_days, training_overrides)


def sample_pseudo_cases(backtest: "Backtest", requested_count: int | None, min_count: int) -> list["EvaluationCase"]:
    """Sample pseudo-campaigns deterministically, and raise RunError if there are fewer than `min_count`."""
    import numpy as np

    from aln_jobs.ml.evaluation.pseudo_campaigns import PseudoCampaigns

    campaigns = PseudoCampaigns.from_embeddings(backtest.cutoff_embeddings, backtest.latest_embeddings)
    count = max(min_count, requested_count or DEFAULT_PSEUDO_CAMPAIGN_COUNT)
    nodes = campaigns.sample_nodes(count, np.random.default_rng(0))
    if len(nodes) < min_count:
        raise RunError(
            f"Only {len(nodes)} brands, genres or items had enough customers before and after "
            f"{backtest.cutoff_embeddings.as_of}, and {min_count} are needed. Increase --days."
        )
    return [campaigns.create_rule_case(node) for node in nodes]
