"""Parses opt-out and opt-in sources."""

from pyspark.sql import Column
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import ACCEPTED, ANONYMOUS, ERASED, MALFORMED, SourceBatch
from aln_jobs.ingestion.parsing.emails import extract_emails
from aln_jobs.ingestion.parsing.raw_rows import RawRows
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.parsing.values import is_plausible_time, parse_id, parse_timestamp
from aln_schemas.config.sources import ConsentSource


def parse_consents(reader: SourceReader, load_plan: SourceLoadPlan[ConsentSource]) -> SourceBatch:
    """Parse a consent source into rows with `user`, `email`, `keys` (the id and all addresses) and `time`.

    An opt-out with an invalid time is accepted, with a null `time`. Such an opt-in is quarantined.
    """
    source = load_plan.source

    def build_columns(rows: RawRows) -> dict[str, Column]:
        return {
            "user": parse_id(rows.get_cell(source.user)),
            "email": parse_id(rows.get_cell(source.email)),
            **parse_timestamp(rows.get_cell(source.time)).to_columns("time", "timestamp"),
        }

    erasure_filter = reader.erasure_filter
    user = F.col("user")
    email = F.col("email")
    has_erased_id = erasure_filter.is_erased_key(F.lit(source.service).cast("string"), F.lit(False), user)
    is_erased = has_erased_id | erasure_filter.is_erased_email(F.coalesce(user, email))
    emails = extract_emails(F.when(~erasure_filter.is_erased_email(email), email))
    identifiers = F.array_distinct(F.array_compact(F.array_prepend(emails, user)))
    has_valid_time = is_plausible_time(F.col("time"))
    outcome = (
        F.when(F.col("is_malformed"), MALFORMED)
        .when(is_erased, ERASED)
        .when(F.size("keys") == 0, ANONYMOUS)
        .when(~has_valid_time & F.lit(load_plan.section == "opt_ins"), "an unreadable time")
        .otherwise(ACCEPTED)
    )
    rows = reader.parse_source(load_plan, build_columns, time_columns=["time"]).withColumn("keys", identifiers)
    return SourceBatch.from_rows(
        load_plan, rows.withColumns({"outcome": outcome, "time": F.when(has_valid_time, F.col("time"))})
    )
