"""Maps each kind of `seeds` and `exclude` entry to its selector. A new kind is one module and one entry here."""

from typing import cast

from aln_jobs.audiences.selectors.base import SeedSelector, Selector
from aln_jobs.audiences.selectors.other_campaign import OtherCampaignSelector
from aln_jobs.audiences.selectors.rule import RuleSelector
from aln_jobs.audiences.selectors.user_list import UserListSelector
from aln_schemas.config.campaign import Exclusion, ListFile, OtherCampaign, Rule, Seeds
from aln_schemas.config.workspace import Workspace

SELECTOR_TYPES: dict[type, type[Selector]] = {
    Rule: RuleSelector,
    ListFile: UserListSelector,
    OtherCampaign: OtherCampaignSelector,
}


def load_seed_selector(seeds: Seeds, workspace: Workspace) -> SeedSelector:
    """Load the selector of a campaign's `seeds`."""
    return cast(SeedSelector, SELECTOR_TYPES[type(seeds)].from_config(seeds, workspace, is_exclusion=False))


def load_exclusion_selector(exclusion: Exclusion, workspace: Workspace) -> Selector:
    """Load the selector of one entry of a campaign's `exclude`."""
    return SELECTOR_TYPES[type(exclusion)].from_config(exclusion, workspace, is_exclusion=True)
