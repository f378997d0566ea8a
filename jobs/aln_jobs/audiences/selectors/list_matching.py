"""Resolves list files to users. Their ids and values are parsed by the same rules as those of the event logs."""

from collections.abc import Mapping

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from aln_jobs.audiences.selectors.base import LabelKey, Selection
from aln_jobs.graph.entities import build_user_entity
from aln_jobs.ingestion.files.user_list import UserList
from aln_jobs.ingestion.identity.resolution import IdentityTables, resolve_user_ids
from aln_jobs.ingestion.parsing.emails import hash_email_for_meta
from aln_jobs.ingestion.parsing.formats import DECIMAL_MARK, ParseCounts
from aln_jobs.ingestion.parsing.raw_rows import Cell
from aln_jobs.ingestion.parsing.values import count_parses, has_number, parse_id, parse_number
from aln_jobs.spark.dataframes import create_dataframe
from aln_schemas.errors import SettingsError

_CHUNK_SIZE = 10_000
_CHUNK_SCHEMA = "campaign_index int, reason string, key array<string>, cell array<string>"


def resolve_list_users(
    spark: SparkSession, user_lists: Mapping[LabelKey, UserList], identity_tables: IdentityTables
) -> Selection:
    """Resolve the keys of all `user_lists`. The labels have campaign_index, reason, entity and value."""
    value_cell = Cell(F.col("cell"), StringType())
    rows = _create_list_rows(spark, user_lists).withColumns(
        {"key": parse_id(Cell(F.col("key"), StringType())), **parse_number(value_cell)._asdict()}
    )
    statistics = rows.groupBy("campaign_index", "reason").agg(
        F.count_distinct(F.coalesce(hash_email_for_meta(F.col("key")), "key")).alias("distinct_count"),
        count_parses(F.col("first"), F.col("second"), F.lit(True)).alias("parse_counts"),
        F.count_if(has_number(value_cell)).alias("non_blank_count"),
        F.count(F.coalesce("unambiguous", "first", "second")).alias("parsed_count"),
    )
    distinct_identifier_counts = dict.fromkeys(user_lists, 0)
    errors: dict[int, str] = {}
    decimal_comma_campaigns = []
    has_identifiers = any(user_list.identifiers for user_list in user_lists.values())
    for row in statistics.collect() if has_identifiers else ():
        key = LabelKey(row.campaign_index, row.reason)
        distinct_identifier_counts[key] = row.distinct_count
        parse_counts = ParseCounts(*row.parse_counts)
        try:
            if _uses_decimal_comma(user_lists[key], parse_counts, row.non_blank_count, row.parsed_count):
                decimal_comma_campaigns.append(key.campaign_index)
        except SettingsError as error:
            errors[key.campaign_index] = str(error)

    decimal_comma_value = F.when(F.col("campaign_index").isin(decimal_comma_campaigns), F.col("second"))
    value = F.coalesce("unambiguous", decimal_comma_value, "first", "second").alias("value")
    users = resolve_user_ids(rows.select("campaign_index", "reason", "key", value), identity_tables)
    labels = users.select("campaign_index", "reason", build_user_entity().id.alias("entity"), "value")
    return Selection(labels, distinct_identifier_counts=distinct_identifier_counts, errors=errors)


def _create_list_rows(spark: SparkSession, user_lists: Mapping[LabelKey, UserList]) -> DataFrame:
    """Return campaign_index, reason, key and `cell`, the unparsed value."""
    chunks = [
        {
            **key._asdict(),
            "key": user_list.identifiers[offset : offset + _CHUNK_SIZE],
            "cell": user_list.values[offset : offset + _CHUNK_SIZE],
        }
        for key, user_list in user_lists.items()
        for offset in range(0, len(user_list.identifiers), _CHUNK_SIZE)
    ]
    chunk_rows = create_dataframe(spark, chunks, _CHUNK_SCHEMA)
    return chunk_rows.select("campaign_index", "reason", F.inline(F.arrays_zip("key", "cell")))


def _uses_decimal_comma(
    user_list: UserList, parse_counts: ParseCounts, non_blank_count: int, parsed_count: int
) -> bool:
    """Raise SettingsError if the values are all blank, not all numbers, or ambiguous."""
    if not user_list.values:
        return False
    if not non_blank_count:
        raise SettingsError(f"{user_list.file}: its values are all blank. Add values, or remove `seeds.value`.")
    if invalid_count := max(non_blank_count - parsed_count, 0):
        raise SettingsError(
            f"{user_list.file}: {invalid_count:,} of its values are not numbers. Correct or clear them."
        )
    if not user_list.may_have_decimal_commas:
        parse_counts = parse_counts._replace(ambiguous=0)
    counts_by_file = {user_list.file: parse_counts}
    return bool(DECIMAL_MARK.select_second_choice_files(counts_by_file, user_list.decimal, "seeds", {}))
