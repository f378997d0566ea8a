"""Finds the rows of erased users in any table, by the `erasure_match` that its columns declare."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.privacy.opt_outs import build_service_column
from aln_jobs.spark.dataframes import checkpoint_dataframe
from aln_schemas.tables import TABLES
from aln_schemas.tables.table import Table

PERSONAL_TABLES = tuple(table for table in TABLES if any(column.erasure_match for column in table.columns))

# The columns that tell which namespace an identifier belongs to, by `erasure_match`.
_NAMESPACE_COLUMNS = {"user_key": ("service", "is_anonymous"), "user_id_or_email": ("section", "source")}


def select_erased_entities(entities: DataFrame, erasure_filter: ErasureFilter) -> DataFrame:
    """Return the `entity` of each erased user in the table `entities`, checkpointed."""
    users = entities.where("type = 'user'")
    return checkpoint_dataframe(users.where(erasure_filter.is_erased_user(F.col("key"))).select("entity"))


@dataclass(frozen=True)
class ErasedRowFinder:
    """Recognizes the rows of erased users.

    Attributes:
        erasure_filter: The hashes of the erased users.
        erased_entities: The result of `select_erased_entities`.
        consent_services: The result of `opt_outs.get_consent_services`.
    """

    erasure_filter: ErasureFilter
    erased_entities: DataFrame
    consent_services: Mapping[str, str]

    def select_erased_keys(self, table: Table, rows: DataFrame) -> DataFrame:
        """Return the distinct values of the identifying columns of the erased users' `rows`, checkpointed."""
        match_kinds = {column.name: column.erasure_match for column in table.columns if column.erasure_match}
        namespace_columns = [name for kind in match_kinds.values() for name in _NAMESPACE_COLUMNS.get(kind, ())]
        key_columns = list(dict.fromkeys([*match_kinds, *namespace_columns]))
        distinct_key_rows = checkpoint_dataframe(rows.select(key_columns).distinct())  # so that each key is hashed once
        conditions = (self._build_condition(distinct_key_rows, name, kind) for name, kind in match_kinds.items())
        return checkpoint_dataframe(distinct_key_rows.where(reduce(Column.__or__, conditions)))

    def _build_condition(self, distinct_key_rows: DataFrame, column_name: str, match_kind: str) -> Column:
        value = F.col(column_name)
        erasure_filter = self.erasure_filter
        match match_kind:
            case "user_id":
                return erasure_filter.is_erased_user(value)
            case "user_key":
                return erasure_filter.is_erased_key(F.col("service"), F.col("is_anonymous"), value)
            case "entity_id":
                return value.isin(self.erased_entities)
            case "text":
                return value.isin(
                    checkpoint_dataframe(erasure_filter.select_erased_texts(distinct_key_rows, column_name))
                )
            case "user_id_or_email":
                # A consent source may list a service's local ids, and one of those may equal another user's id.
                is_erased_id = erasure_filter.is_erased_key(
                    build_service_column(self.consent_services), F.lit(False), value
                )
                return is_erased_id | erasure_filter.is_erased_email(value)
        raise ValueError(f"Column `{column_name}` has an unknown erasure_match={match_kind!r}.")
