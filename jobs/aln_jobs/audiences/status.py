"""Each campaign's state and latest live run."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Literal

from aln_jobs.audiences.errors import NoAudienceError
from aln_schemas.config.campaign import Campaign
from aln_schemas.config.campaign_configs import CampaignConfigs

# A row of `campaign_runs`. It stays a dict because the fingerprint of `current_audiences` hashes whole rows.
type CampaignRunRow = dict[str, Any]
type CampaignState = Literal["live", "waiting", "scheduled", "ended", "deleted"]


def find_latest_live_runs(runs: Iterable[CampaignRunRow]) -> dict[str, CampaignRunRow]:
    """Return each campaign's live run with the latest `as_of`, by campaign name."""
    return {run["campaign"]: run for run in sorted(runs, key=lambda run: run["as_of"]) if run["is_live"]}


@dataclass(frozen=True)
class CampaignStatusIndex:
    """The state and latest live run of each campaign, whichever date the current command is for."""

    campaigns: CampaignConfigs
    latest_runs: dict[str, CampaignRunRow]
    as_of: date
    last_recorded_day: date = date.min  # the latest day for which `current_audiences` was published

    @property
    def day(self) -> date:
        """The date on which states are evaluated. Rerunning an earlier date must not reactivate an ended campaign."""
        return max(self.last_recorded_day, self.as_of)

    @cached_property
    def live_runs(self) -> dict[str, CampaignRunRow]:
        """The latest runs of the campaigns whose state is `live`."""
        return {name: run for name, run in self.latest_runs.items() if self.get_state(name) == "live"}

    def require_latest_run(self, name: str) -> CampaignRunRow:
        """Return the latest live run of the campaign `name`, or raise a SettingsError if it has none."""
        if name not in self.latest_runs:
            self.campaigns.require_campaign(name)
            raise NoAudienceError(name)
        return self.latest_runs[name]

    def get_state(self, name: str) -> CampaignState:
        """Return the campaign's state. If its file is invalid, the `start` and `end` of its latest run apply."""
        if name not in self.campaigns.files:
            return "deleted"
        latest_run = self.latest_runs.get(name)
        campaign = self.campaigns.valid_campaigns.get(name)
        if campaign is None and latest_run:
            campaign = Campaign.model_validate_json(latest_run["settings"])
        if campaign and not campaign.is_active_on(self.day):
            return "scheduled" if campaign.start and self.day < campaign.start else "ended"
        return "live" if latest_run else "waiting"
