"""The parsed rows of one source, and the outcome of each."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Self

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.spark.dataframes import map_values
from aln_schemas.tables.loads import OUTCOMES

# Stored values: columns of `loads`, and a value of `quarantine.reason`.
ACCEPTED = "accepted"
ANONYMOUS = "anonymous"
ERASED = "erased"
MALFORMED = "a malformed row"

_PATH_DATE_PATTERN = re.compile(r"(?<!\d)(20\d\d)[-_/]?(0[1-9]|1[0-2])[-_/]?([0-2]\d|3[01])(?![\da-f])")
_ROUNDING_TOLERANCE = 1e-9


@dataclass(frozen=True)
class SourceBatch:
    """The rows parsed from the files of one load plan.

    Attributes:
        rows: The section's columns, and `file`, `raw` and `outcome`. An outcome is a key of `OUTCOMES`, or else the
            reason for which the row is quarantined.
        outcome_counts: The number of rows by file name and outcome.
    """

    load_plan: SourceLoadPlan
    rows: DataFrame
    outcome_counts: dict[str, Counter[str]]

    @classmethod
    def from_rows(cls, load_plan: SourceLoadPlan, rows: DataFrame) -> Self:
        """Count the outcomes of `rows`, in one Spark job."""
        outcome_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for file, outcome, row_count in rows.groupBy("file", "outcome").count().collect():
            outcome_counts[file][outcome] = row_count
        return cls(load_plan, rows, outcome_counts)

    @property
    def accepted_rows(self) -> DataFrame:
        """The accepted rows, with a `source` column."""
        return self.rows.where(F.col("outcome") == ACCEPTED).withColumn("source", F.lit(self.load_plan.name))

    @property
    def quarantined_rows(self) -> DataFrame:
        """The rejected rows, in the columns of `quarantine`."""
        return self.rows.where(~F.col("outcome").isin(*OUTCOMES)).select(
            F.lit(self.load_plan.section).alias("section"),
            F.lit(self.load_plan.name).alias("source"),
            "file",
            F.col("outcome").alias("reason"),
            "raw",
        )

    @property
    def quarantine_counts(self) -> Counter[str]:
        """The number of quarantined rows by reason."""
        totals = sum(self.outcome_counts.values(), Counter[str]())
        return Counter({reason: count for reason, count in totals.items() if reason not in OUTCOMES})

    def select_latest_rows(self, id_column: str) -> DataFrame:
        """Select the accepted rows. Among files with a date in their path, only the latest with each id counts."""
        file_dates = {
            file.name: "".join(match.groups())
            for file in self.load_plan.files
            if (match := _PATH_DATE_PATTERN.search(file.name))
        }
        if len(set(file_dates.values())) < 2:
            return self.accepted_rows
        return (
            self.accepted_rows.withColumn("file_date", map_values(file_dates, "string", F.col("file")))
            .withColumn("latest_file_date", F.max("file_date").over(Window.partitionBy(id_column)))
            .where("file_date IS NULL OR file_date = latest_file_date")
        )

    def check_quarantine_limit(self) -> str | None:
        """Return an error message if the fraction of quarantined rows exceeds `max_quarantined`."""
        row_count = sum(counts.total() for counts in self.outcome_counts.values())
        max_fraction = self.load_plan.source.max_quarantined
        quarantine_counts = self.quarantine_counts
        if self.load_plan.is_from_preset or quarantine_counts.total() <= max_fraction * row_count + _ROUNDING_TOLERANCE:
            return None
        reasons = "; ".join(f"{count:,} with {reason}" for reason, count in quarantine_counts.most_common())
        return (
            f"{self.load_plan.key}: {quarantine_counts.total():,} of {row_count:,} rows cannot be read ({reasons}), "
            f"and max_quarantined is {max_fraction * 100:g}%."
        )
