"""`aln status`."""

from datetime import date
from typing import TYPE_CHECKING, Any

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client
from aln_jobs.cli.output import print_records

if TYPE_CHECKING:
    from aln_jobs.reporting.status import CampaignStatus, SourceStatus, WorkspaceStatus


def show_status(context: typer.Context, workspace_directory: WorkspaceOption = None) -> None:
    """Show the freshness of each source, the model and each campaign, and the latest failures."""
    status = create_client(context, workspace_directory).get_status()
    if not status.has_tables:
        print("Nothing has run yet. Start with `aln run`.")
        return
    print_records([_format_source(source, status.today) for source in status.sources])
    print_records([_format_campaign(campaign, status.today) for campaign in status.campaigns])
    if status.model:
        print(f"Model: {status.model.version}, trained as of {_format_date(status.model.as_of, status.today)}.")
    else:
        print("There is no model yet.")
    _print_failures(status)


def _format_source(source: "SourceStatus", today: date) -> dict[str, Any]:
    return {
        "source": f"{source.section}.{source.name}",
        "latest event": _format_date(source.latest_event_date, today),
        "last loaded": f"{source.loaded_at:%Y-%m-%d %H:%M}" if source.loaded_at else "never",
        "files": source.file_count,
        "accepted": source.accepted_count,
        "quarantined": source.quarantined_count,
    }


def _format_campaign(campaign: "CampaignStatus", today: date) -> dict[str, Any]:
    return {
        "campaign": campaign.name,
        "state": campaign.state,
        "as of": _format_date(campaign.as_of, today),
        "seeds": campaign.seed_count,
        "requested": campaign.requested_size,
        "members": campaign.member_count,
        "holdout": campaign.holdout_count,
    }


def _format_date(day: date | None, today: date) -> str:
    if day is None:
        return ""
    age_days = (today - day).days
    return f"{day} ({age_days:,} days ago)" if age_days > 1 else str(day)


def _print_failures(status: "WorkspaceStatus") -> None:
    for failure in status.failures:
        print(f"\n`{failure.stage}` failed at {failure.started_at:%Y-%m-%d %H:%M}, as of {failure.as_of}:")
        print(failure.message)
    printed_text = "".join(failure.message for failure in status.failures)
    campaign_errors = [
        campaign.error_message
        for campaign in status.campaigns
        if campaign.error_message and campaign.error_message not in printed_text
    ]
    for message in campaign_errors:
        print(f"\n{message}")
    has_failures = bool(status.failures or campaign_errors)
    if status.stale_campaigns:
        cause = "see above" if has_failures else "no run has been made for that date; start one with `aln run`"
        print(f"\nStale, with no audience as of {status.today}: {', '.join(status.stale_campaigns)}. Cause: {cause}.")
    if has_failures:
        print("\nThe last published audiences stay current. Fix the cause, then `aln run` resumes.")
    else:
        print("Nothing is failing.")
