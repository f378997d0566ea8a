"""Derives the users in `opt_outs` from the ids and e-mail addresses in `consents`."""

from collections.abc import Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.identity.resolution import IdentityTables, resolve_aliases, resolve_user_ids
from aln_jobs.spark.dataframes import checkpoint_dataframe, map_values
from aln_schemas.config.sources import ConsentSource
from aln_schemas.config.workspace import WorkspaceConfig
from aln_schemas.tables import OPT_OUTS


def get_consent_services(config: WorkspaceConfig) -> dict[str, str]:
    """Return the service of each consent source that lists service-local ids, by `section.source`."""
    return {
        source_key: source.service
        for source_key, source in _get_consent_sources(config).items()
        if source.service and source.service in config.local_id_services
    }


def build_service_column(consent_services: Mapping[str, str]) -> Column:
    """For a row of `consents`, return the service whose local ids its source lists, or null."""
    return map_values(consent_services, "string", _build_source_key())


def resolve_consent_users(
    consents: DataFrame, identity_tables: IdentityTables, config: WorkspaceConfig, *, has_aliases: bool
) -> DataFrame:
    """Return the rows of `consents` once for each user that their `key` refers to, with `user_id` and `is_preset`.

    A preset source lists user ids, even if they look like e-mail addresses.
    """
    preset_keys = [source_key for source_key, source in _get_consent_sources(config).items() if source.preset]
    rows = consents.withColumns(
        {
            "service": build_service_column(get_consent_services(config)),
            "is_preset": _build_source_key().isin(preset_keys),
        }
    )
    global_key_rows = rows.where(F.col("service").isNull() | F.col("key").contains("@"))
    user_consents = resolve_user_ids(global_key_rows.where("NOT is_preset"), identity_tables)
    if preset_keys:
        preset_rows = rows.where("is_preset AND service IS NULL")
        user_consents = user_consents.unionByName(preset_rows.withColumn("user_id", F.col("key")))
    if has_aliases:
        user_consents = user_consents.unionByName(resolve_aliases(rows, identity_tables))
    return user_consents


def compute_active_opt_outs(user_consents: DataFrame, stored_opt_outs: DataFrame) -> DataFrame:
    """Return the new rows of `opt_outs`, checkpointed, from the result of `resolve_consent_users`.

    A stored opt-out stays in force even if the user's e-mail address changes. Only a later opt-in whose key refers
    to that user alone revokes it.
    """
    is_opt_out = F.col("section") == "opt_outs"
    opt_outs = (
        user_consents.where(is_opt_out)
        .select("user_id", "source", "time")
        .union(stored_opt_outs)
        .groupBy("user_id", "source")
        .agg(F.max("time").alias("since"))
    )
    opt_ins = (
        user_consents.where(~is_opt_out)
        .groupBy(F.col("source").alias("opt_in_source"), "is_preset", "key")
        .agg(F.collect_set("user_id").alias("user_ids"), F.max("time").alias("time"))
        .where(F.size("user_ids") == 1)
    )
    # A preset's opt-in, such as accepting a site's cookies, does not revoke an opt-out from another source.
    can_revoke = ~F.col("is_preset") | (F.col("opt_in_source") == F.col("source"))
    is_revoked = (F.col("user_ids")[0] == F.col("user_id")) & (F.col("time") > F.col("since")) & can_revoke
    return checkpoint_dataframe(opt_outs.join(opt_ins, on=is_revoked, how="left_anti"))


def has_opt_out_changes(active_opt_outs: DataFrame, stored_opt_outs: DataFrame) -> bool:
    """Return whether any row is in only one of the two frames."""
    row_counts = active_opt_outs.unionByName(stored_opt_outs).groupBy(*OPT_OUTS.column_names).count()
    return not row_counts.where("count = 1").isEmpty()


def _get_consent_sources(config: WorkspaceConfig) -> dict[str, ConsentSource]:
    return {
        **{f"opt_outs.{name}": source for name, source in config.opt_outs.items()},
        **{f"opt_ins.{name}": source for name, source in config.opt_ins.items()},
    }


def _build_source_key() -> Column:
    return F.concat_ws(".", "section", "source")
