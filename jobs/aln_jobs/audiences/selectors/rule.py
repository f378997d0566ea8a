"""Selects the users whose events match a rule."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Self

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.selectors.base import LabelKey, SeedSelector, Selection, SelectorInputs
from aln_schemas.config.campaign import Campaign, Rule
from aln_schemas.config.workspace import Workspace, WorkspaceConfig
from aln_schemas.tables.attributes import MIN_VALID_FROM
from aln_schemas.tables.audiences import PAST_CUSTOMER, SEED


@dataclass(frozen=True)
class RuleSelector(SeedSelector):
    """The users who match `rule`. As `seeds`, it also labels those who matched before its window as past customers."""

    rule: Rule

    @classmethod
    def from_config(cls, selector_config: Rule, workspace: Workspace, *, is_exclusion: bool) -> Self:
        return cls(selector_config)

    @classmethod
    def select_users(
        cls, selectors: Mapping[LabelKey, Self], campaigns: Mapping[int, Campaign], inputs: SelectorInputs, as_of: date
    ) -> Selection:
        from pyspark.sql import functions as F

        from aln_jobs.audiences.selectors.rule_matching import RuleClause, match_rules

        clauses = []
        for (campaign_index, reason), selector in selectors.items():
            rule = selector.rule
            window_days = rule.days or (inputs.config.seed_window_days if reason == SEED else None)
            start_date = as_of - timedelta(window_days) if window_days else MIN_VALID_FROM
            clauses.append(RuleClause(campaign_index, reason, rule, start_date))
            if reason == SEED and not campaigns[campaign_index].past_customers:
                clauses.append(RuleClause(campaign_index, PAST_CUSTOMER, rule, MIN_VALID_FROM, end_date=start_date))
        matches = match_rules(clauses, inputs, as_of)
        return Selection(matches.edges.drop("day"), matches.items.where(F.col("reason") == SEED).drop("reason"))

    @property
    def row_count(self) -> None:
        return None

    @property
    def conversion_rule(self) -> Rule:
        return self.rule

    def to_fingerprint_input(self) -> object:
        return vars(self.rule)

    def describe_seed_shortage(
        self, funnel: FunnelCounts, config: WorkspaceConfig, observed_actions: Collection[tuple[str, str]]
    ) -> str:
        rule = self.rule
        service_actions = sorted(action for service, action in observed_actions if service == rule.service)
        if set(rule.action).isdisjoint(service_actions):
            return (
                f"No event of {rule.service} has the action `{rule.action[0]}`. "
                f"Its actions are: {', '.join(service_actions) or 'none'}."
            )
        return (
            f"In {rule.days or config.seed_window_days} days the rule matches {funnel}. "
            "Increase seeds.days, or compare seeds.items with the table `items`."
        )
