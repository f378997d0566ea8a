"""Parses identity sources, which link a service's local user ids to shared user ids."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import ACCEPTED, ANONYMOUS, ERASED, MALFORMED, SourceBatch
from aln_jobs.ingestion.parsing.raw_rows import RawRows
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.parsing.values import parse_id
from aln_schemas.config.sources import IdentitySource


def parse_identities(reader: SourceReader, load_plan: SourceLoadPlan[IdentitySource]) -> SourceBatch:
    """Parse an identity source into rows with `alias` and `user_id`. A row that lacks either counts as anonymous."""
    source = load_plan.source

    def build_columns(rows: RawRows) -> dict[str, Column]:
        return {"alias": parse_id(rows.get_cell(source.alias)), "user_id": parse_id(rows.get_cell(source.user))}

    is_incomplete = F.col("alias").isNull() | F.col("user_id").isNull()
    has_erased_user = reader.erasure_filter.is_erased_user(F.col("user_id"))
    has_erased_alias = reader.erasure_filter.is_erased_key(F.lit(source.service), F.lit(False), F.col("alias"))
    outcome = (
        F.when(F.col("is_malformed"), MALFORMED)
        .when(has_erased_user | has_erased_alias, ERASED)
        .when(is_incomplete, ANONYMOUS)
        .otherwise(ACCEPTED)
    )
    return SourceBatch.from_rows(
        load_plan, reader.parse_source(load_plan, build_columns).withColumn("outcome", outcome)
    )
