"""File loads, quarantined rows and source freshness checks."""

from aln_schemas.tables.table import AS_OF, FILE, LOADED_AT, SECTION, SOURCE, Column, Table

OUTCOMES = {
    "accepted": "Rows that were stored.",
    "duplicate": "Events that were already stored.",
    "anonymous": "Events without a user, or with an alias that was not linked at load time.",
    "unmapped": "Events whose action is not among the source's `values`.",
    "cancelled": "Rows of cancelled orders.",
    "erased": "Rows of erased users.",
    "quarantined": "Rows that could not be parsed.",
}

LOADS = Table(
    "loads",
    "One row per load of a raw file.",
    (
        SECTION,
        SOURCE,
        FILE,
        Column("stamp", "string", "The file's size and modification time, or a table's version, at load time."),
        Column("mapping", "string", "A hash of the source settings that the file was loaded with."),
        Column(
            "load", "long", "A sequence number, incremented by each ingest that loads a file.", value_range=(1, None)
        ),
        LOADED_AT,
        Column("first_time", "timestamp", "The time of the file's earliest event.", is_required=False),
        Column("last_time", "timestamp", "The time of the file's latest event.", is_required=False),
        Column("read", "long", "Rows that are not blank: the sum of the columns that follow.", value_range=(0, None)),
        *(Column(name, "long", description, value_range=(0, None)) for name, description in OUTCOMES.items()),
    ),
)

QUARANTINE = Table(
    "quarantine",
    "One row per rejected input row, from the latest load of each file.",
    (
        SECTION,
        SOURCE,
        FILE,
        Column("reason", "string", "Why the row was rejected."),
        Column(
            "raw",
            "string",
            "The raw row. For valid JSON and for Parquet, only the mapped fields.",
            is_personal=True,
            erasure_match="text",
            is_private=True,
        ),
    ),
)

SOURCE_CHECKS = Table(
    "source_checks",
    "One row per event source and as-of date that passed the freshness check.",
    (
        AS_OF,
        SOURCE,
        Column("events", "long", "The source's event count on the previous day."),
        Column("usual", "long", "The median event count on that weekday, over eight weeks."),
        Column("newest_event", "date", "The date of the source's latest event.", is_required=False),
        Column(
            "quiet_days",
            "long",
            "Days without data since the last delivery, counting days that usually have many events.",
        ),
        Column("tolerated_days", "long", "The tolerated number of such days."),
        Column("was_skipped", "boolean", "Whether the run had `--skip-gates`."),
        Column("overdue_days", "long", "Days beyond the tolerance. The run fails unless it is 0.", value_range=(0, 0)),
    ),
)
