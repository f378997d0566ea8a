"""Decides whether a campaign's seeds and exclusions allow it to be scored.

A known user has an event or a row of `users` before the as-of date.
"""

import logging
from collections.abc import Collection

from aln_jobs.audiences.errors import CampaignScoringError, ExcludedCampaignError, TooFewSeedsError
from aln_jobs.audiences.funnel import MIN_SEED_COUNT, FunnelCounts
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.selectors.base import LabelKey
from aln_schemas.config.workspace import WorkspaceConfig

logger = logging.getLogger(__name__)


def check_seeds(
    campaign: ResolvedCampaign,
    funnel: FunnelCounts,
    config: WorkspaceConfig,
    observed_actions: Collection[tuple[str, str]],
) -> CampaignScoringError | None:
    """Return an error if the seeds are too few or have no embeddings. `observed_actions` are (service, action)."""
    if not funnel.has_enough_seeds:
        hint = campaign.seeds.describe_seed_shortage(funnel, config, observed_actions)
        return TooFewSeedsError(campaign.name, campaign.file, funnel.seeds, MIN_SEED_COUNT, hint)
    if not funnel.seeds_with_embeddings:
        cause = f"none of its {funnel.seeds:,} seeds has an attribute, or an event within history_days."
        return CampaignScoringError(campaign.name, campaign.file, cause)
    return None


def check_excluded_campaigns(
    campaign: ResolvedCampaign, failed_campaigns: Collection[str]
) -> CampaignScoringError | None:
    """Return an error if `campaign` excludes the audience of one of `failed_campaigns`."""
    for name in campaign.config.excluded_campaigns:
        if name in failed_campaigns:
            return ExcludedCampaignError(campaign.name, campaign.file, name)
    return None


def check_empty_exclusions(
    campaign: ResolvedCampaign, matched_exclusions: Collection[LabelKey], config: WorkspaceConfig
) -> CampaignScoringError | None:
    """Return an error if an exclusion cannot be applied, and warn of each other one that matches no known user."""
    for reason, selector in campaign.direct_exclusions.items():
        if LabelKey(campaign.campaign_index, reason) in matched_exclusions:
            continue
        if cause := selector.check_empty_exclusion(config):
            return CampaignScoringError(campaign.name, campaign.file, f"exclude: {cause}")
        logger.warning("  %s: the exclusion `%s` matches no user", campaign.name, reason)
    return None
