"""Exports an audience, and records what was sent in such an order that no failure loses a removal."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

from aln_jobs.delivery.destinations.base import Destination
from aln_jobs.delivery.destinations.registry import load_destination
from aln_jobs.delivery.diff import DroppedCounts, compute_audience_diff
from aln_jobs.delivery.export_files import validate_output_directory
from aln_jobs.pipeline.campaign_status import get_current_as_of, load_campaign_status
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.definitions import get_stages
from aln_jobs.pipeline.loading import find_load_plans
from aln_jobs.pipeline.locking import acquire_write_lock, open_spark_stage
from aln_jobs.pipeline.runner import run_stages
from aln_jobs.pipeline.stages import ingest
from aln_jobs.storage.query import QueryEngine
from aln_schemas.errors import SettingsError
from aln_schemas.tables import EXPORTS, SENT
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ExportResult:
    """A finished export. `as_of` is the date of the campaign's latest audience, even if the campaign has ended."""

    campaign: str
    destination: str
    as_of: date
    campaign_state: str
    output_directory: Path
    member_count: int
    added_count: int
    removed_count: int
    dropped_counts: DroppedCounts


def export_audience(
    context: PipelineContext,
    parameters: RunParameters,
    campaign_name: str,
    destination_name: str,
    output_directory: Path,
) -> ExportResult:
    """Apply new opt-outs, and send a campaign's current audience with its changes since the last export.

    An ended or deleted campaign has no members, so its export removes every user who was sent.
    """
    destination = load_destination(destination_name)
    parameters = replace(parameters, as_of=get_current_as_of(context, parameters))
    load_campaign_status(context, parameters).require_latest_run(campaign_name)
    context.tables.validate_formats()
    if find_load_plans(context, ["users"]):  # an opt-out may name a new e-mail address
        with open_spark_stage(context, parameters, "export", "Load the new contact details"):
            ingest.execute_stage(context, parameters, sections=["users"])
    run_stages(context, parameters, get_stages("consent"))
    with acquire_write_lock(context, parameters, "export"):
        result = _send_audience(
            context, parameters, campaign_name, destination_name, destination, output_directory.resolve()
        )
    _log_warnings(result, destination.min_member_count)
    return result


def _send_audience(
    context: PipelineContext,
    parameters: RunParameters,
    campaign_name: str,
    destination_name: str,
    destination: Destination,
    output_directory: Path,
) -> ExportResult:
    tables = context.tables
    campaign_status = load_campaign_status(context, parameters)
    as_of = campaign_status.require_latest_run(campaign_name)["as_of"]
    _check_previous_exports(tables.read_rows(EXPORTS), (campaign_name, destination_name), output_directory)

    contact_sources = [name for name, source in context.config.users.items() if source.email or source.phone]
    with QueryEngine(tables, include_private=True) as engine:
        diff = compute_audience_diff(
            engine,
            campaign_name=campaign_name,
            as_of=as_of,
            destination_name=destination_name,
            contact_format=destination.contact_format,
            contact_sources=contact_sources,
        )
    if destination.contact_format and not contact_sources and not len(diff.removed):
        raise SettingsError(
            f"An export to {destination_name} needs an `email` or a `phone` under `users` in aln.yaml.", key="users"
        )

    replace_sent_rows = ReplaceWhere(RowFilter({"campaign": [campaign_name], "destination": [destination_name]}))
    with destination.stage_diff(diff, output_directory) as send_diff:
        tables.commit_writes(TableWrite(SENT, diff.pending_state, replace_sent_rows))
        send_diff()
    result = ExportResult(
        campaign=campaign_name,
        destination=destination_name,
        as_of=as_of,
        campaign_state=campaign_status.get_state(campaign_name),
        output_directory=output_directory,
        member_count=len(diff.members),
        added_count=len(diff.added),
        removed_count=len(diff.removed),
        dropped_counts=diff.dropped_counts,
    )
    tables.commit_writes(TableWrite(EXPORTS, [_build_export_row(result, parameters.started_at)], Append()))
    tables.commit_writes(TableWrite(SENT, diff.confirmed_state, replace_sent_rows))
    return result


def _check_previous_exports(
    export_rows: list[dict[str, Any]], export_key: tuple[str, str], output_directory: Path
) -> None:
    """Raise if this export would overwrite another one, and log the removals that it does not repeat."""
    directory_row = _find_latest_export(row for row in export_rows if row["folder"] == str(output_directory))
    validate_output_directory(output_directory, export_key, _get_export_key(directory_row) if directory_row else None)
    previous_row = _find_latest_export(row for row in export_rows if _get_export_key(row) == export_key)
    if previous_row and previous_row["removed"]:
        logger.info(
            f"The last export, to {previous_row['folder']}, had {previous_row['removed']:,} removals. "
            "They are not repeated."
        )


def _find_latest_export(export_rows: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    return max(export_rows, key=lambda row: row["exported_at"], default=None)


def _get_export_key(export_row: dict[str, Any]) -> tuple[str, str]:
    return export_row["campaign"], export_row["destination"]


def _build_export_row(result: ExportResult, exported_at: datetime) -> dict[str, Any]:
    return {
        "campaign": result.campaign,
        "destination": result.destination,
        "exported_at": exported_at,
        "folder": str(result.output_directory),
        "members": result.member_count,
        "added": result.added_count,
        "removed": result.removed_count,
        "unreachable": result.dropped_counts.unreachable_users,
        "bad_emails": result.dropped_counts.invalid_emails,
        "bad_phones": result.dropped_counts.invalid_phones,
        "withheld": result.dropped_counts.suppressed_contacts,  # the stored column name
    }


def _log_warnings(result: ExportResult, min_member_count: int) -> None:
    counts = result.dropped_counts
    for count, description in (
        (counts.unreachable_users, "users have no usable e-mail address or phone number"),
        (counts.invalid_emails, "e-mail addresses are malformed"),
        (counts.invalid_phones, "phone numbers are invalid, or lack a country code and a `phone_region`"),
        (counts.suppressed_contacts, "contact details are shared with a user who opted out or is in the holdout"),
    ):
        if count:
            logger.warning(f"Omitted: {count:,} {description}.")
    if 0 < result.member_count < min_member_count:
        logger.warning(
            f"{result.destination.title()} serves only lists of at least {min_member_count:,} members; "
            f"this one has {result.member_count:,}."
        )
