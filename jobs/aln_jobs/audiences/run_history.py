"""Decides whether a new audience becomes the live one, and which holdout experiment it belongs to."""

from datetime import date

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.status import CampaignRunRow
from aln_schemas.config.campaign import Campaign
from aln_schemas.fingerprint import compute_fingerprint

_EXPERIMENT_HASH_LENGTH = 6


def serialize_campaign_config(config: Campaign) -> str:
    """Return the value of the column `settings`. Stored values are compared with it as text."""
    return config.model_dump_json(exclude_defaults=True)


def is_latest_live_run(as_of: date, latest_run: CampaignRunRow | None, *, can_become_live: bool) -> bool:
    """Return whether a run of `as_of` succeeds `latest_run`. Without `can_become_live` it can only replace it."""
    if latest_run is None:
        return can_become_live
    latest_date: date = latest_run["as_of"]
    return latest_date == as_of or (can_become_live and latest_date < as_of)


def select_experiment(
    campaign: ResolvedCampaign, as_of: date, previous_run: CampaignRunRow | None, *, is_latest: bool
) -> str:
    """Return the experiment id of a run of `as_of`.

    The latest live run starts a new experiment if `holdout` has changed, or if the config is edited on the
    experiment's first day, when the experiment is still provisional.
    """
    previous_experiment: str | None = None
    if previous_run:
        previous_experiment = str(previous_run["experiment"])
        is_edited = previous_run["settings"] != serialize_campaign_config(campaign.config)
        is_provisional = previous_experiment.startswith(str(as_of))
        has_new_holdout = previous_run["holdout_share"] != campaign.config.holdout
        if not (is_latest and (has_new_holdout or (is_edited and is_provisional))):
            return previous_experiment
    fingerprint = compute_fingerprint(campaign.name, campaign.input_fingerprint, previous_experiment)
    return f"{as_of}-{fingerprint[:_EXPERIMENT_HASH_LENGTH]}"
