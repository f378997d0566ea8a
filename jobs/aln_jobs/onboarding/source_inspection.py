"""Parses a sample of a source as ingestion would, and summarizes the result."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import ACCEPTED, SourceBatch
from aln_jobs.ingestion.parsing.emails import hash_email_for_meta
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.sources.events import EventBatch
from aln_jobs.ingestion.sources.sections import SECTION_PARSERS

MAX_SAMPLED_ROWS = 1_000_000
_MAX_SAMPLED_FILES = 12
_MAX_DISPLAYED_ACTIONS = 20
_MAX_DISPLAYED_ROWS = 4


@dataclass(frozen=True)
class SourceInspection:
    """A summary of the sampled rows of one source.

    Attributes:
        source_key: The section and the source name, such as `events.shop`.
        outcome_counts: Row counts by load outcome or quarantine reason, in descending order.
        date_range: The first and last event date. None if there are no events.
        action_counts: Event counts of the most frequent actions, in descending order.
        sample_rows: A few parsed rows, without contact details and sensitive attributes.
    """

    source_key: str
    file_count: int
    sampled_file_count: int
    outcome_counts: dict[str, int]
    date_range: tuple[date, date] | None
    action_counts: dict[str, int]
    sample_rows: pa.Table

    def format_lines(self) -> list[str]:
        """Format everything but `sample_rows` as lines of text."""
        scope = f"{self.sampled_file_count:,} of {self.file_count:,} files"
        if sum(self.outcome_counts.values()) >= MAX_SAMPLED_ROWS:
            scope = f"the first {MAX_SAMPLED_ROWS:,} rows of {scope}"
        outcomes = ", ".join(
            f"{count:,} {'readable' if outcome == ACCEPTED else outcome}"
            for outcome, count in self.outcome_counts.items()
        )
        lines = [f"{self.source_key}: {scope}: {outcomes or 'no rows'}"]
        if self.date_range:
            actions = ", ".join(f"{action} {count:,}" for action, count in self.action_counts.items())
            lines += [f"  from {self.date_range[0]} to {self.date_range[1]}", f"  actions: {actions}"]
        return lines


def parse_sampled_files(reader: SourceReader, load_plan: SourceLoadPlan[Any]) -> SourceBatch:
    """Parse evenly spaced files of the source, including the first and the last."""
    last_index = len(load_plan.files) - 1
    indices = sorted({round(step * last_index / (_MAX_SAMPLED_FILES - 1)) for step in range(_MAX_SAMPLED_FILES)})
    return SECTION_PARSERS[load_plan.section](
        reader, replace(load_plan, files=[load_plan.files[index] for index in indices])
    )


def inspect_batch(batch: SourceBatch, file_count: int) -> SourceInspection:
    """Summarize a batch that was sampled from a source with `file_count` files."""
    date_range = None
    action_counts = {}
    if isinstance(batch, EventBatch) and batch.days:
        date_range = (min(batch.days), max(batch.days))
        actions = batch.accepted_rows.groupBy("action").count().orderBy(F.desc("count"), "action")
        action_counts = {row["action"]: row["count"] for row in actions.limit(_MAX_DISPLAYED_ACTIONS).collect()}
    return SourceInspection(
        source_key=batch.load_plan.key,
        file_count=file_count,
        sampled_file_count=len(batch.load_plan.files),
        outcome_counts=dict(sum(batch.outcome_counts.values(), Counter[str]()).most_common()),
        date_range=date_range,
        action_counts=action_counts,
        sample_rows=batch.accepted_rows.select(_build_display_columns(batch.load_plan))
        .limit(_MAX_DISPLAYED_ROWS)
        .toArrow(),
    )


def _build_display_columns(load_plan: SourceLoadPlan[Any]) -> list[Column]:
    """Build the columns of `sample_rows`. Contact details are reduced to whether they are present."""
    source = load_plan.source
    time = F.col("time").cast("string").alias("time")
    if load_plan.section == "events":
        amounts = [F.col(name) for name in ("value", "quantity") if getattr(source, name)]
        return [F.col("user_key").alias("user"), F.col("item_id").alias("item"), F.col("action"), time, *amounts]
    if load_plan.section == "identities":
        return [F.col("alias"), F.col("user_id").alias("user")]
    if load_plan.section in ("opt_outs", "opt_ins"):
        return [F.regexp_replace(F.array_join("keys", ", "), r"\S+@", "…@").alias("user"), time]

    def is_displayed(attribute: Column) -> Column:
        is_sensitive = F.coalesce(attribute["name"].isin(source.sensitive), F.lit(False))
        return attribute["value"].isNotNull() & ~is_sensitive

    attributes = F.filter("attributes", is_displayed)
    pairs = F.transform(attributes, lambda attribute: F.concat_ws("=", attribute["name"], attribute["value"]))
    has_contact = {"email": hash_email_for_meta(F.col("email")).isNotNull(), "phone": F.col("phone").isNotNull()}
    contacts = [column.alias(f"has {name}") for name, column in has_contact.items() if getattr(source, name, None)]
    return [F.col("id"), F.array_join(pairs, ", ").alias("attributes"), *contacts]
