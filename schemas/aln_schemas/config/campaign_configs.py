"""Loads the files in `campaigns/` and validates them against aln.yaml and each other."""

from collections.abc import Collection
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Self

from aln_schemas.config.campaign import Campaign, Rule
from aln_schemas.config.loading import load_config
from aln_schemas.config.workspace import Workspace, WorkspaceConfig
from aln_schemas.errors import SettingsError


@dataclass(frozen=True)
class CampaignConfigs:
    """The campaign files of a workspace, keyed by campaign name.

    Attributes:
        files: The path of every campaign file, relative to the workspace.
        valid_campaigns: In dependency order: a campaign follows the campaigns that it excludes.
        errors: The validation error of each invalid campaign.
    """

    files: dict[str, str] = field(default_factory=dict)
    valid_campaigns: dict[str, Campaign] = field(default_factory=dict)
    errors: dict[str, SettingsError] = field(default_factory=dict)

    @classmethod
    def from_workspace(cls, workspace: Workspace) -> Self:
        """Load every campaign file. An invalid file is recorded in `errors`, and raises nothing."""
        configs = cls()
        campaigns = {}
        for path in sorted(workspace.root.glob("campaigns/[!.]*")):
            if path.suffix.lower() not in (".yaml", ".yml"):
                continue
            name = path.stem
            file = f"campaigns/{path.name}"
            try:
                if configs.files.setdefault(name, file) != file:
                    message = f"{configs.files[name]} and {file} both define the campaign `{name}`. Delete one."
                    raise SettingsError(message, file=file)
                campaigns[name] = _resolve_campaign(load_config(Campaign, workspace.root, file), workspace.config, file)
            except SettingsError as error:
                configs.errors[name] = error
        configs._add_campaigns({name: campaign for name, campaign in campaigns.items() if name not in configs.errors})
        return configs

    def select_campaigns(self, names: Collection[str]) -> Self:
        """Return the named campaigns and those that they transitively exclude, or all if `names` is empty."""
        for name in names:
            self.require_campaign(name)
        selected_names = set(names or self.files)
        for name, campaign in reversed(self.valid_campaigns.items()):
            if name in selected_names:
                selected_names.update(campaign.excluded_campaigns)
        return type(self)(
            self.files,
            {name: campaign for name, campaign in self.valid_campaigns.items() if name in selected_names},
            {name: error for name, error in self.errors.items() if name in selected_names},
        )

    def require_campaign(self, name: str) -> None:
        """Raise `SettingsError` unless the campaign has a file, valid or not."""
        if name not in self.files:
            file = f"campaigns/{name}.yaml"
            raise SettingsError(f"{file} does not exist. Campaigns: {', '.join(self.files) or 'none'}.", file=file)

    def _add_campaigns(self, campaigns: dict[str, Campaign]) -> None:
        """Add campaigns in dependency order, rejecting those in a cycle or with an unusable dependency."""
        while True:
            dependencies = {name: campaign.excluded_campaigns for name, campaign in campaigns.items()}
            try:
                sorted_names = list(TopologicalSorter(dependencies).static_order())
                break
            except CycleError as error:
                cycle = error.args[1][::-1]
                for name in set(cycle):
                    self._reject_campaign(name, f"campaigns exclude each other in a cycle: {' → '.join(cycle)}.")
                    del campaigns[name]
        for name in sorted_names:
            if name not in campaigns:
                continue
            if missing_names := [other for other in dependencies[name] if other not in self.valid_campaigns]:
                reason = "is invalid" if missing_names[0] in self.files else "does not exist"
                self._reject_campaign(name, f"the campaign `{missing_names[0]}` {reason}.")
            else:
                self.valid_campaigns[name] = campaigns[name]

    def _reject_campaign(self, name: str, reason: str) -> None:
        self.errors[name] = _create_error(self.files[name], "exclude", reason)


def _resolve_campaign(campaign: Campaign, config: WorkspaceConfig, file: str) -> Campaign:
    """Validate the campaign's attribute and service names, and set the default service of its rules."""

    def resolve_selector[Selector](selector: Selector, key: str) -> Selector | Rule:
        return _resolve_rule(selector, config, file, key) if isinstance(selector, Rule) else selector

    if unknown_names := campaign.only.keys() - config.user_attributes:
        valid_names = ", ".join(sorted(config.user_attributes)) or "none; map some under `users` in aln.yaml"
        raise _create_error(file, "only", f"unknown user attribute `{min(unknown_names)}`. Attributes: {valid_names}.")
    return campaign.model_copy(
        update={
            "seeds": resolve_selector(campaign.seeds, "seeds"),
            "goal": resolve_selector(campaign.goal, "goal"),
            "exclude": [resolve_selector(exclusion, "exclude") for exclusion in campaign.exclude],
        }
    )


def _resolve_rule(rule: Rule, config: WorkspaceConfig, file: str, key: str) -> Rule:
    services = config.services
    service = rule.service or (services[0] if len(services) == 1 else "")
    if service not in services:
        reason = f"unknown service `{service}`" if service else "required when there are several services"
        raise _create_error(file, f"{key}.service", f"{reason}. Services: {', '.join(services)}.")
    if rule.by_value and not any(source.value for source in config.events.values() if source.service == service):
        raise _create_error(file, f"{key}.by_value", f"no event source of {service} has a `value` in aln.yaml.")
    valid_names = config.get_item_attributes(service)
    if unknown_names := rule.items.keys() - valid_names:
        reason = f"{service} has no item attribute `{min(unknown_names)}`"
        raise _create_error(file, f"{key}.items", f"{reason}. Attributes: {', '.join(sorted(valid_names))}.")
    return rule.model_copy(update={"service": service})


def _create_error(file: str, key: str, reason: str) -> SettingsError:
    return SettingsError(f"{file}: {key}: {reason}", file=file, key=key)
