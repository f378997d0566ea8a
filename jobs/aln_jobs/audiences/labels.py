"""Labels users as the seeds, past customers or exclusions of each campaign.

A known user has an event or a row of `users` before the as-of date.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.selectors.base import LabelKey, Selector, SelectorInputs
from aln_jobs.graph.triples import sum_exactly
from aln_jobs.spark.dataframes import checkpoint_dataframe, map_values
from aln_schemas.tables.audiences import PAST_CUSTOMER, SEED

_AMOUNT_TYPES = {"spend": "double", "events": "long", "value": "double"}


@dataclass(frozen=True)
class UserLabels:
    """All that the selectors of some campaigns have selected, including unknown users and repeated labels."""

    rows: DataFrame  # campaign_index, reason, entity, spend, events, value
    reasons: list[str]  # highest priority first
    seed_items: DataFrame | None  # campaign_index, tail; None if no selector can name items
    distinct_identifier_counts: dict[LabelKey, int]  # of the selectors that may select unknown users
    errors: dict[int, str]  # by campaign index


def is_seed() -> Column:
    """Test rows with a `reason` for being seeds."""
    return F.col("reason") == SEED


def compute_labels(campaigns: Sequence[ResolvedCampaign], inputs: SelectorInputs, as_of: date) -> UserLabels:
    """Evaluate the selectors of one or more `campaigns`, with one scan for each kind of selector."""
    selectors_by_type: dict[type[Selector], dict[LabelKey, Selector]] = defaultdict(dict)
    for campaign in campaigns:
        for reason, selector in campaign.selectors.items():
            selectors_by_type[type(selector)][LabelKey(campaign.campaign_index, reason)] = selector
    configs = {campaign.campaign_index: campaign.config for campaign in campaigns}
    selections = [
        selector_type.select_users(selectors, configs, inputs, as_of)
        for selector_type, selectors in selectors_by_type.items()
    ]

    rows = reduce(DataFrame.unionByName, (_add_missing_amounts(selection.labels) for selection in selections))
    if any(campaign.direct_exclusions for campaign in campaigns):  # `find_matched_exclusions` reads the rows again
        rows = checkpoint_dataframe(rows)
    seed_items = [selection.seed_items for selection in selections if selection.seed_items is not None]
    exclusion_reasons = {reason for campaign in campaigns for reason in campaign.exclusions}
    return UserLabels(
        rows=rows,
        reasons=[SEED, PAST_CUSTOMER, *sorted(exclusion_reasons)],
        seed_items=reduce(DataFrame.unionByName, seed_items) if seed_items else None,
        distinct_identifier_counts={
            key: count for selection in selections for key, count in selection.distinct_identifier_counts.items()
        },
        errors={index: error for selection in selections for index, error in selection.errors.items()},
    )


def resolve_label_priority(labels: DataFrame, reasons: list[str]) -> DataFrame:
    """Reduce `UserLabels.rows` to one row for each user and campaign, with the reason that is first in `reasons`.

    Returns:
        entity, campaign_index, reason, and for a seed its `value` and `events`.
    """
    priority = F.array_position(F.lit(reasons), F.col("reason")).cast("int").alias("priority")
    seed_amounts = (F.when(is_seed(), F.col(name)).alias(name) for name in _AMOUNT_TYPES)
    # A user's labels are spread over all partitions, so a partial aggregation before the shuffle would save nothing.
    partitioned_labels = labels.select("campaign_index", "entity", priority, *seed_amounts).repartition("entity")
    return partitioned_labels.groupBy("entity", "campaign_index").agg(
        map_values(dict(enumerate(reasons, 1)), "string", F.min("priority")).alias("reason"),
        # A user who is listed twice has the larger value: a repeated row adds nothing.
        F.coalesce(F.max("value"), sum_exactly(F.col("spend"))).alias("value"),
        F.sum("events").alias("events"),
    )


def _add_missing_amounts(labels: DataFrame) -> DataFrame:
    columns = set(labels.columns)
    amounts = (
        F.col(name) if name in columns else F.lit(None).cast(data_type).alias(name)
        for name, data_type in _AMOUNT_TYPES.items()
    )
    return labels.select("campaign_index", "reason", "entity", *amounts)
