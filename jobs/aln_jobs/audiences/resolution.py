"""Resolves campaign configs: loads their selectors and computes their hashes. Imports no PySpark."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from aln_jobs.audiences.selectors.base import SeedSelector, Selector
from aln_jobs.audiences.selectors.registry import load_exclusion_selector, load_seed_selector
from aln_schemas.config.campaign import Campaign
from aln_schemas.config.workspace import Workspace
from aln_schemas.errors import AlnError, RunError, SettingsError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables.audiences import SEED


@dataclass(frozen=True)
class ResolvedCampaign:
    """A campaign with its selectors loaded. DataFrames identify it by `campaign_index`."""

    campaign_index: int
    name: str
    file: str
    config: Campaign
    seeds: SeedSelector
    exclusions: Mapping[str, Selector] = field(default_factory=dict)  # by reason

    @property
    def selectors(self) -> dict[str, Selector]:
        """The seed selector and the exclusions, by reason."""
        return {SEED: self.seeds, **self.exclusions}

    @property
    def direct_exclusions(self) -> dict[str, Selector]:
        """The exclusions that do not depend on another campaign's audience."""
        return {reason: selector for reason, selector in self.exclusions.items() if not selector.reads_audiences}

    @cached_property
    def definition_hash(self) -> str:
        """The hash of all that a backtest depends on; stored in the column `definition`."""
        return compute_fingerprint(self.seeds.to_fingerprint_input(), self.config.scorer, self.config.past_customers)

    @property
    def input_fingerprint(self) -> str:
        """The hash of the whole config and of the files that it names."""
        exclusion_inputs = [selector.to_fingerprint_input() for selector in self.direct_exclusions.values()]
        return compute_fingerprint(self.definition_hash, self.config.model_dump(), exclusion_inputs)


def resolve_campaigns(
    workspace: Workspace, campaigns: Mapping[str, Campaign], files: Mapping[str, str]
) -> tuple[list[ResolvedCampaign], dict[str, AlnError]]:
    """Load the selectors of `campaigns`, whose config paths are in `files`.

    Returns:
        The resolved campaigns in the order of `campaigns`, and the error of each other campaign by name.
    """
    resolved_campaigns = []
    errors: dict[str, AlnError] = {}
    for index, (name, config) in enumerate(campaigns.items()):
        try:
            exclusions = {str(entry): load_exclusion_selector(entry, workspace) for entry in config.exclude}
            seeds = load_seed_selector(config.seeds, workspace)
        except AlnError as error:
            # Subclasses have other constructors, so only the exit code is preserved; the original is the cause.
            error_type = SettingsError if isinstance(error, SettingsError) else RunError
            errors[name] = error_type(f"{files[name]}: {error}")
            errors[name].__cause__ = error
        else:
            resolved_campaigns.append(ResolvedCampaign(index, name, files[name], config, seeds, exclusions))
    return resolved_campaigns, errors
