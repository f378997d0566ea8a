"""Links aliases to users: service-local ids through `identities` sources, anonymous ids through events with both.

The column `aliases.claims` counts the users linked to an alias; more than one makes the alias ambiguous.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.batch import ERASED, MALFORMED, SourceBatch
from aln_jobs.spark.dataframes import build_filter, checkpoint_dataframe
from aln_schemas.tables import LINKS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import Append, TableWrite

ALIAS_COLUMNS = ["service", "is_anonymous", "user_key"]

_RESOLVED_CLAIM_PREFIX = "person "  # separates resolved user ids from unlinked service-local ids


@dataclass(frozen=True)
class AliasUpdate:
    """The aliases after a load.

    Attributes:
        aliases: All rows of `aliases`.
        relinked_aliases: The `ALIAS_COLUMNS` of the aliases whose `user_id` has changed.
        links_write: The write that updates `links`.
        local_id_services: The services that have service-local user ids.
    """

    aliases: DataFrame
    relinked_aliases: DataFrame
    links_write: TableWrite[DataFrame]
    local_id_services: list[str]

    @property
    def is_alias(self) -> Column:
        """Whether an event's `user_key` is an alias."""
        return F.col("is_anonymous") | F.col("service").isin(self.local_id_services)


def update_aliases(
    batches: Sequence[SourceBatch],
    stored_links: DataFrame,
    stored_aliases: DataFrame,
    *,
    identity_sources: Sequence[str],
    local_id_services: list[str],
) -> AliasUpdate:
    """Merge the links in `batches` into `stored_links`, and recompute the aliases.

    Args:
        identity_sources: Names of the configured `identities` sources. Links of removed sources are ignored.
    """
    links, links_write = _merge_links(batches, stored_links)
    is_active = F.col("is_anonymous") | build_filter(RowFilter({"source": identity_sources}))
    aliases = checkpoint_dataframe(compute_aliases(links.where(is_active), local_id_services))
    relinked_aliases = (
        _select_linked_aliases(stored_aliases)
        .union(_select_linked_aliases(aliases))
        .groupBy(*ALIAS_COLUMNS, "user_id")
        .count()
        .where("count = 1")
        .select(ALIAS_COLUMNS)
    )
    return AliasUpdate(aliases, checkpoint_dataframe(relinked_aliases), links_write, local_id_services)


def compute_aliases(links: DataFrame, local_id_services: list[str]) -> DataFrame:
    """Return rows of `aliases`. An alias that several users claim, such as a shared device, has a null `user_id`."""
    claimed_by = F.col("claimed_by")
    local_aliases = _aggregate_claims(
        links.where("NOT is_anonymous").withColumns({"claim": claimed_by, "claimant_id": claimed_by})
    )
    # In a service with local ids, an anonymous id links to a local id, which links to the user id.
    local_ids = local_aliases.select("service", F.col("user_key").alias("claimed_by"), "user_id")
    claimant_id = F.when(F.col("service").isin(local_id_services), F.col("user_id")).otherwise(claimed_by)
    claim = F.coalesce(F.concat(F.lit(_RESOLVED_CLAIM_PREFIX), claimant_id), "claimed_by")
    anonymous_claims = (
        links.where("is_anonymous")
        .join(local_ids, on=["service", "claimed_by"], how="left")
        .withColumns({"claimant_id": claimant_id, "claim": claim})
    )
    return local_aliases.unionByName(_aggregate_claims(anonymous_claims))


def _merge_links(batches: Sequence[SourceBatch], stored_links: DataFrame) -> tuple[DataFrame, TableWrite[DataFrame]]:
    """Return all links after the merge, and the write that stores them."""
    identity_batches = [batch for batch in batches if batch.load_plan.section == "identities"]
    event_batches = [batch for batch in batches if batch.load_plan.section == "events"]
    linking_batches = [*identity_batches, *(batch for batch in event_batches if batch.load_plan.source.alias)]
    loaded_links = reduce(DataFrame.unionByName, map(_extract_links, linking_batches), stored_links.limit(0))

    # An identities file replaces the links of the aliases that it lists. An event file only adds links, unless its
    # mapping has changed.
    remapped_files = [
        {"source": [batch.load_plan.name], "file": batch.load_plan.remapped_files}
        for batch in event_batches
        if batch.load_plan.remapped_files
    ]
    is_outdated = F.col("is_anonymous") & build_filter(RowFilter(*remapped_files))
    retained_links = stored_links.where(~is_outdated).join(
        loaded_links.where("NOT is_anonymous"), on=["source", *ALIAS_COLUMNS], how="left_anti"
    )
    link_key = ["source", *ALIAS_COLUMNS, "claimed_by"]
    added_links = checkpoint_dataframe(
        loaded_links.join(retained_links, on=link_key, how="left_anti")
        .groupBy(link_key)
        .agg(F.min("file").alias("file"))
    )
    links = retained_links.unionByName(added_links)
    if remapped_files or identity_batches:
        return links, TableWrite(LINKS, links)
    return links, TableWrite(LINKS, added_links, Append())


def _extract_links(batch: SourceBatch) -> DataFrame:
    """Return rows of `links`. Events with unmapped actions, such as a page view or an `identify`, link too."""
    is_anonymous = batch.load_plan.section == "events"
    rows = batch.rows if is_anonymous else batch.select_latest_rows("alias")
    has_both_ids = F.col("alias").isNotNull() & F.col("user_id").isNotNull()
    return rows.where(~F.col("outcome").isin(MALFORMED, ERASED) & has_both_ids).select(
        F.lit(batch.load_plan.name).alias("source"),
        F.lit(batch.load_plan.source.service).alias("service"),
        F.lit(is_anonymous).alias("is_anonymous"),
        F.col("alias").alias("user_key"),
        F.col("user_id").alias("claimed_by"),
        "file",
    )


def _aggregate_claims(claims: DataFrame) -> DataFrame:
    claim_counts = claims.groupBy(ALIAS_COLUMNS).agg(
        F.count_distinct("claim").alias("claims"), F.max("claimant_id").alias("claimant_id")
    )
    user_id = F.when(F.col("claims") == 1, F.col("claimant_id"))
    return claim_counts.select(*ALIAS_COLUMNS, user_id.alias("user_id"), "claims")


def _select_linked_aliases(aliases: DataFrame) -> DataFrame:
    return aliases.where("user_id IS NOT NULL").select(*ALIAS_COLUMNS, "user_id")
