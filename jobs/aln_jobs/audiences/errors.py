"""Errors that concern one campaign."""

from aln_schemas.errors import CampaignError, SettingsError


class CampaignScoringError(CampaignError):
    """The seeds or exclusions of `campaign_name` do not allow it to be scored."""

    def __init__(self, campaign_name: str, file: str, cause: str) -> None:
        super().__init__(f"{file}: {cause}")
        self.campaign_name = campaign_name


class ExcludedCampaignError(CampaignScoringError):
    """`campaign_name` excludes the audience of `excluded_campaign`, which could not be scored."""

    def __init__(self, campaign_name: str, file: str, excluded_campaign: str) -> None:
        super().__init__(campaign_name, file, f"exclude: the campaign `{excluded_campaign}` could not be scored.")
        self.excluded_campaign = excluded_campaign


class TooFewSeedsError(CampaignScoringError):
    """The seeds of `campaign_name` match only `seed_count` known users."""

    def __init__(self, campaign_name: str, file: str, seed_count: int, min_seed_count: int, hint: str) -> None:
        cause = f"only {seed_count} seeds matched, and {min_seed_count} are needed.\n{hint}"
        super().__init__(campaign_name, file, cause)
        self.seed_count = seed_count


class NoAudienceError(SettingsError):
    """A command needs the audience of `campaign_name`, which has no live run."""

    def __init__(self, campaign_name: str) -> None:
        super().__init__(f"{campaign_name} has no audience yet. `aln run` creates it, or `aln status` shows why not.")
        self.campaign_name = campaign_name
