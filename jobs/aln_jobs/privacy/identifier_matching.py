"""Finds every user that the identifiers of an erasure request may refer to."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from aln_jobs.ingestion.identity.resolution import IdentityTables, resolve_user_ids, select_known_user_ids
from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.ingestion.parsing.raw_rows import Cell
from aln_jobs.ingestion.parsing.values import parse_id
from aln_jobs.privacy.erasure_request import ErasureRequest, IdentifierMatch
from aln_jobs.spark.dataframes import create_dataframe
from aln_schemas.config.workspace import WorkspaceConfig

MATCH_SCHEMA = "key string, service string, user_id string, is_erased boolean"  # the fields of IdentifierMatch


@dataclass(frozen=True)
class IdentifierTables:
    """The tables in which an erasure looks up identifiers."""

    identity: IdentityTables
    all_contacts: DataFrame  # unlike `identity.contacts`, includes the sources that are no longer configured
    links: DataFrame
    events: DataFrame
    unresolved_events: DataFrame  # the table `waiting_events`


def normalize_identifiers(spark: SparkSession, identifiers: Sequence[str]) -> DataFrame:
    """Return the distinct `identifiers` in the column `key`, parsed like the ids in raw files."""
    raw_keys = create_dataframe(spark, [{"key": identifier} for identifier in identifiers], "key string")
    return raw_keys.select(parse_id(Cell(F.col("key"), StringType())).alias("key")).dropna().distinct()


def find_matches(
    identifier_rows: DataFrame,
    request: ErasureRequest,
    tables: IdentifierTables,
    erasure_filter: ErasureFilter,
    config: WorkspaceConfig,
) -> list[IdentifierMatch]:
    """Return the stored and the erased users that each `key` may refer to, within the options of `request`."""
    candidates = []
    if request.service is None:
        candidates += _match_user_ids(identifier_rows, tables, erasure_filter)
        if not request.user_ids_only:
            candidates += _match_emails(identifier_rows, tables, erasure_filter)
    for service in request.select_services(config.local_id_services):
        local_ids = identifier_rows.withColumn("service", F.lit(service))
        candidates += _match_local_ids(local_ids, tables, erasure_filter, list(config.identities))

    matches = create_dataframe(identifier_rows.sparkSession, [], MATCH_SCHEMA)
    for rows in candidates:
        matches = matches.unionByName(rows, allowMissingColumns=True)
    return [IdentifierMatch(*row) for row in matches.fillna({"is_erased": False}).distinct().collect()]


def _match_user_ids(
    identifier_rows: DataFrame, tables: IdentifierTables, erasure_filter: ErasureFilter
) -> list[DataFrame]:
    linked_users = tables.links.where("NOT is_anonymous").select(F.col("claimed_by").alias("user_id"))
    known_user_ids = select_known_user_ids(tables.identity.users, tables.events, tables.identity.aliases, linked_users)
    return [
        identifier_rows.withColumn("user_id", F.col("key")).join(known_user_ids, on="user_id", how="left_semi"),
        identifier_rows.where(erasure_filter.is_erased_user(F.col("key"))).withColumn("is_erased", F.lit(True)),
    ]


def _match_emails(
    identifier_rows: DataFrame, tables: IdentifierTables, erasure_filter: ErasureFilter
) -> list[DataFrame]:
    return [
        resolve_user_ids(identifier_rows, tables.identity).where(
            "key != user_id"
        ),  # any id resolves to itself, even if unknown
        identifier_rows.where(erasure_filter.is_erased_email(F.col("key"))).withColumn("is_erased", F.lit(True)),
    ]


def _match_local_ids(
    local_ids: DataFrame, tables: IdentifierTables, erasure_filter: ErasureFilter, identity_sources: list[str]
) -> list[DataFrame]:
    join_columns = ["service", "key"]
    links = tables.links.where(~F.col("is_anonymous") & F.col("source").isin(identity_sources))
    links = links.select("service", F.col("user_key").alias("key"), F.col("claimed_by").alias("user_id"))
    events = tables.unresolved_events.where("NOT is_anonymous").withColumnRenamed("user_key", "key")
    unlinked_ids = local_ids.join(links, on=join_columns, how="left_anti")
    is_erased = erasure_filter.is_erased_key(F.col("service"), F.lit(False), F.col("key"))
    return [
        local_ids.join(links, on=join_columns, how="inner"),
        unlinked_ids.join(events, on=join_columns, how="left_semi"),
        local_ids.where(is_erased).withColumn("is_erased", F.lit(True)),
    ]
