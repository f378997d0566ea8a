"""Counts each campaign's funnel in Spark."""

from collections import Counter
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.population import Population
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.selectors.base import LabelKey
from aln_schemas.tables.audiences import PAST_CUSTOMER, SEED

_ALL_USERS_INDEX = -1  # added to every user's `ineligible_campaigns`, so that one aggregation also counts all users
_FIELD_BY_REASON = {SEED: "seeds", PAST_CUSTOMER: "past_customers"}
_DISJOINT_FIELDS = ("seeds", "past_customers", "excluded", "opted_out", "eligible")


def compute_funnel_counts(
    population: Population, campaigns: Sequence[ResolvedCampaign], distinct_identifier_counts: Mapping[LabelKey, int]
) -> dict[int, FunnelCounts]:
    """Count each campaign's funnel, by campaign index. `distinct_identifier_counts` are those of `UserLabels`."""
    ineligible_rows = (
        population.users.select(
            F.explode(F.array_append("ineligible_campaigns", _ALL_USERS_INDEX)).alias("campaign_index"), "is_opted_out"
        )
        .groupBy("campaign_index")
        .agg(F.count("*").alias("user_count"), F.count_if("is_opted_out").alias("opted_out_count"))
        .collect()
    )
    ineligible_counts = Counter({row.campaign_index: row.user_count for row in ineligible_rows})
    opted_out_counts = Counter({row.campaign_index: row.opted_out_count for row in ineligible_rows})
    known_count = ineligible_counts[_ALL_USERS_INDEX]
    label_counts = population.labeled_users.groupBy("campaign_index", "reason").agg(
        F.count("*").alias("user_count"),
        F.count_if("is_cold").alias("cold_count"),
        F.count_if("has_embedding").alias("embedded_count"),
        F.count_if("is_opted_out").alias("opted_out_count"),
        F.sum("events").alias("event_count"),
    )

    counters = {
        campaign.campaign_index: Counter(known=known_count, opted_out=opted_out_counts[_ALL_USERS_INDEX])
        for campaign in campaigns
    }
    for row in label_counts.collect():
        counter = counters[row.campaign_index]
        counter[_FIELD_BY_REASON.get(row.reason, "excluded")] += row.user_count
        counter["opted_out"] -= row.opted_out_count
        if row.reason == SEED:
            counter.update(
                cold_seeds=row.cold_count, seeds_with_embeddings=row.embedded_count, seed_rows=row.event_count or 0
            )
    for campaign in campaigns:
        index = campaign.campaign_index
        counter = counters[index]
        counter["distinct_seeds"] = distinct_identifier_counts.get(LabelKey(index, SEED), counter["seeds"])
        if campaign.seeds.row_count is not None:
            counter["seed_rows"] = campaign.seeds.row_count
        counter["eligible"] = known_count - ineligible_counts[index]
        counter["outside_only"] = known_count - sum(counter[name] for name in _DISJOINT_FIELDS)
    return {index: FunnelCounts(**counter) for index, counter in counters.items()}


def find_matched_exclusions(users: DataFrame, labels: DataFrame) -> set[LabelKey]:
    """Find the exclusions that match any of `users`, even a user who also has a label of higher priority."""
    exclusion_labels = labels.where(~F.col("reason").isin(SEED, PAST_CUSTOMER))
    known_labels = exclusion_labels.join(users, on="entity", how="left_semi")
    return {LabelKey(*row) for row in known_labels.select("campaign_index", "reason").distinct().collect()}
