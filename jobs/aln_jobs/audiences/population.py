"""The users who are known on the as-of date, with their embeddings and the campaigns that they are ineligible for.

A known user has an event or a row of `users` before the as-of date.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import reduce

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.graph.as_of import is_valid_as_of
from aln_jobs.graph.entities import build_user_entity
from aln_jobs.ingestion.identity.resolution import select_known_user_ids
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_schemas.artifacts.arrays import EMBEDDING_DTYPE
from aln_schemas.artifacts.embeddings import EMBEDDING_COLUMN, EmbeddingMetadata
from aln_schemas.config.campaign import Conditions

_LABEL_COLUMNS = ("campaign_index", "reason", "value", "events")


@dataclass(frozen=True)
class PopulationInputs:
    """The tables that determine who is known."""

    events: DataFrame
    users: DataFrame  # the rows of the configured `users` sources
    opt_outs: DataFrame | None  # None if the table is empty, which saves a join


@dataclass(frozen=True)
class Population:
    """The known users. Embeddings are much larger than the other columns, so they are joined only when needed."""

    users: DataFrame  # user_id, entity, is_cold, has_embedding, is_opted_out, ineligible_campaigns
    labeled_users: DataFrame  # those columns but ineligible_campaigns, with campaign_index, reason, value, events
    user_embeddings: DataFrame  # entity, vector, bias, history

    def join_embeddings(self, rows: DataFrame) -> DataFrame:
        """Add the columns of `user_embeddings` to `rows`, which have an `entity`."""
        return self.user_embeddings.join(rows, on="entity", how="inner")


def build_population(
    inputs: PopulationInputs,
    campaigns: Sequence[ResolvedCampaign],
    labels: DataFrame,
    user_embeddings: DataFrame,
    metadata: EmbeddingMetadata,
    as_of: date,
) -> Population:
    """Compute and checkpoint the known users' eligibility for `campaigns`.

    Args:
        labels: The result of `resolve_label_priority`.
        user_embeddings: The user rows of an embedding set: entity, vector, bias, is_cold, history.
        metadata: That set's metadata, whose default embedding serves each user without a row.
    """
    labels_by_user = labels.groupBy("entity").agg(F.collect_list(F.struct(*_LABEL_COLUMNS)).alias("labels"))
    failed_filters = (
        F.when(~_has_required_attributes(campaign.config.only), campaign.campaign_index)
        for campaign in campaigns
        if campaign.config.only
    )
    filtered_out = F.array_compact(F.array(*failed_filters)).cast("array<int>")
    ineligible_campaigns = F.array_union(F.coalesce("labels.campaign_index", F.array()), filtered_out)
    all_campaigns = F.lit(np.array([campaign.campaign_index for campaign in campaigns], np.int32))
    attribute_names = {name for campaign in campaigns for name in campaign.config.only}
    # Each right side is narrow and has one row per user. Without the hint, Spark would sort both sides.
    users = checkpoint_dataframe(
        _select_known_users(inputs, attribute_names, as_of)
        .withColumn("entity", build_user_entity().id)
        .join(user_embeddings.select("entity", "is_cold").hint("shuffle_hash"), on="entity", how="left")
        .join(labels_by_user.hint("shuffle_hash"), on="entity", how="left")
        .select(
            "entity",
            "user_id",
            F.coalesce("is_cold", F.lit(True)).alias("is_cold"),
            F.col("is_cold").isNotNull().alias("has_embedding"),
            "is_opted_out",
            F.when(F.col("is_opted_out"), all_campaigns).otherwise(ineligible_campaigns).alias("ineligible_campaigns"),
            "labels",
        )
    )
    default_embeddings = users.where("NOT has_embedding").select(
        "entity",
        F.lit(np.array(metadata.default_embedding, EMBEDDING_DTYPE).tobytes()).alias(EMBEDDING_COLUMN),
        F.lit(metadata.default_bias).alias("bias"),
    )
    return Population(
        users=users.drop("labels"),
        labeled_users=users.select("*", F.inline("labels")).drop("labels", "ineligible_campaigns"),
        user_embeddings=user_embeddings.drop("is_cold").unionByName(default_embeddings, allowMissingColumns=True),
    )


def _select_known_users(inputs: PopulationInputs, attribute_names: set[str], as_of: date) -> DataFrame:
    """Return user_id, is_opted_out and, if there are `attribute_names`, `attributes`: their `name=value` pairs."""
    active_users = inputs.events.where(F.col("day") < as_of).select("user_id").distinct()
    user_rows = inputs.users.where(is_valid_as_of(as_of))
    if attribute_names:
        attribute = F.when(F.col("name").isin(sorted(attribute_names)), F.concat_ws("=", "name", "value"))
        known_users = (
            active_users.unionByName(user_rows.select("user_id", attribute.alias("pair")), allowMissingColumns=True)
            .groupBy("user_id")
            .agg(F.collect_set("pair").alias("attributes"))
        )
    else:
        known_users = select_known_user_ids(active_users, user_rows).distinct()
    if inputs.opt_outs is None:
        return known_users.withColumn("is_opted_out", F.lit(False))
    opted_out_users = inputs.opt_outs.groupBy("user_id").agg(F.lit(True).alias("is_opted_out"))
    return known_users.join(opted_out_users, on="user_id", how="left").fillna(False, "is_opted_out")


def _has_required_attributes(conditions: Conditions) -> Column:
    allowed_pairs = ([f"{name}={value}" for value in values] for name, values in conditions.items())
    return reduce(Column.__and__, (F.arrays_overlap("attributes", F.lit(pairs)) for pairs in allowed_pairs))
