"""Selects the members of another campaign's audience."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import ClassVar, Self

from aln_jobs.audiences.selectors.base import LabelKey, Selection, Selector, SelectorInputs
from aln_schemas.config.campaign import Campaign, OtherCampaign
from aln_schemas.config.workspace import Workspace


@dataclass(frozen=True)
class OtherCampaignSelector(Selector):
    """The users in the audience of `campaign_name` on the same as-of date."""

    reads_audiences: ClassVar[bool] = True

    campaign_name: str

    @classmethod
    def from_config(cls, selector_config: OtherCampaign, workspace: Workspace, *, is_exclusion: bool) -> Self:
        return cls(selector_config.campaign)

    @classmethod
    def select_users(
        cls, selectors: Mapping[LabelKey, Self], campaigns: Mapping[int, Campaign], inputs: SelectorInputs, as_of: date
    ) -> Selection:
        from pyspark.sql import functions as F

        from aln_jobs.graph.entities import build_user_entity
        from aln_jobs.spark.dataframes import create_dataframe

        if inputs.audiences is None:
            raise ValueError("inputs.audiences is None, but a selector names another campaign.")
        rows = [key._asdict() | {"campaign": selector.campaign_name} for key, selector in selectors.items()]
        schema = "campaign_index int, reason string, campaign string"
        exclusions = create_dataframe(inputs.audiences.sparkSession, rows, schema)
        members = inputs.audiences.join(F.broadcast(exclusions), on="campaign", how="inner")
        return Selection(members.select("campaign_index", "reason", build_user_entity().id.alias("entity")))

    def to_fingerprint_input(self) -> object:
        return self.campaign_name
