"""Keeps `current_audiences`, `assignments` and `audience_overlaps` up to date.

PySpark is imported only if there is work to do.
"""

from collections import defaultdict
from datetime import date

from aln_jobs.audiences.status import CampaignStatusIndex
from aln_jobs.pipeline.campaign_status import load_campaign_status
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.opt_outs import resolve_opt_outs
from aln_jobs.storage.tables import TableStore
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import ASSIGNMENTS, AUDIENCES, CURRENT_AUDIENCES, ERASED, OPT_OUTS, OVERLAPS
from aln_schemas.tables.filters import Conjunction, RowFilter
from aln_schemas.tables.writes import Append, TableWrite

_CHECKPOINT_SCOPE = "current"


def refresh_current_audiences(context: PipelineContext, parameters: RunParameters) -> bool:
    """Publish each live campaign's latest audience without its holdout and the opt-outs.

    Users who are new to a campaign's experiment, in either arm, are appended to `assignments`.

    Returns:
        False if the tables were already up to date.
    """
    resolve_opt_outs(context)
    status = load_campaign_status(context, parameters)
    tables = context.tables
    if not status.live_runs and tables.is_empty(CURRENT_AUDIENCES):
        return False
    expected = _build_checkpoint(tables, status)
    if context.checkpoints.is_up_to_date(_CHECKPOINT_SCOPE, expected):
        return False

    from aln_jobs.audiences.current import select_contactable_members, select_live_members, select_new_assignments
    from aln_jobs.audiences.overlaps import compute_overlaps

    spark_tables = context.open_spark_tables()
    experiments = {name: run["experiment"] for name, run in status.live_runs.items()}
    opt_outs = None if tables.is_empty(OPT_OUTS) else spark_tables.read_table(OPT_OUTS)
    assignments = None
    if not tables.is_empty(ASSIGNMENTS):
        assignments = spark_tables.read_table(ASSIGNMENTS, RowFilter({"experiment": set(experiments.values())}))
    members = select_live_members(spark_tables.read_table(AUDIENCES, _build_live_filter(status)), opt_outs, experiments)
    contactable_members = select_contactable_members(members)

    # `day` never decreases and never passes today. `as_of` is the date for which the table is built.
    recorded_day = max(status.last_recorded_day, min(status.as_of, parameters.today))
    context.checkpoints.record_values(
        _CHECKPOINT_SCOPE, {"day": str(recorded_day), "as_of": str(status.day), "inputs": False}
    )
    spark_tables.commit_writes(
        TableWrite(ASSIGNMENTS, select_new_assignments(members, assignments, parameters.started_at), Append()),
        TableWrite(CURRENT_AUDIENCES, contactable_members),
        TableWrite(OVERLAPS, compute_overlaps(contactable_members, list(experiments))),
    )
    context.checkpoints.record_values(_CHECKPOINT_SCOPE, expected)
    return True


def _build_checkpoint(tables: TableStore, status: CampaignStatusIndex) -> dict[str, str]:
    input_versions = tables.get_table_versions(OPT_OUTS, ERASED)
    output_ids = tables.get_table_ids(CURRENT_AUDIENCES, ASSIGNMENTS, OVERLAPS)
    return {"inputs": compute_fingerprint(status.live_runs, input_versions, output_ids)}


def _build_live_filter(status: CampaignStatusIndex) -> RowFilter:
    """Match the rows of `audiences` from each live campaign's latest run."""
    names_by_day: dict[date, list[str]] = defaultdict(list)
    for name, run in status.live_runs.items():
        names_by_day[run["as_of"]].append(name)
    conjunctions: list[Conjunction] = [{"as_of": [day], "campaign": names} for day, names in names_by_day.items()]
    return RowFilter(*conjunctions)
