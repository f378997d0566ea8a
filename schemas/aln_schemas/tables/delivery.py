"""Experiment assignments, exports and measured lift."""

from aln_schemas.tables.table import AS_OF, CAMPAIGN, EXPERIMENT, USER_ID, Column, Table, create_contact_column

_DESTINATION = Column("destination", "string", "The export's `--to`, such as `csv`, `google` or `meta`.")

ASSIGNMENTS = Table(
    "assignments",
    "One row per campaign, experiment and user, from their first live audience in it. It is never rewritten.",
    (
        CAMPAIGN,
        USER_ID,
        AS_OF,
        Column("assigned_at", "timestamp", "The start time of the run that published the audience."),
        Column("holdout", "boolean", "Whether the user was assigned to the holdout."),
        EXPERIMENT,
    ),
)

EXPORTS = Table(
    "exports",
    "One row per completed export.",
    (
        CAMPAIGN,
        _DESTINATION,
        Column("exported_at", "timestamp", "The time of the export."),
        Column("folder", "string", "The output directory."),
        Column("members", "long", "Rows of `members.csv`."),
        Column("added", "long", "Rows of `added.csv`."),
        Column("removed", "long", "Rows of `removed.csv`."),
        Column("unreachable", "long", "Users omitted because they have no valid email address or phone number."),
        Column("bad_emails", "long", "Email addresses dropped as malformed."),
        Column("bad_phones", "long", "Phone numbers dropped as impossible."),
        Column("withheld", "long", "Addresses and numbers dropped because an opted-out or holdout user shares them."),
    ),
)

SENT = Table(
    "sent",
    "One row per campaign, destination and row of `members.csv` that the destination now has, or may have.",
    (
        CAMPAIGN,
        _DESTINATION,
        Column(
            "user_id", "string", "For `csv`, the user id.", is_required=False, is_personal=True, erasure_match="user_id"
        ),
        create_contact_column("email", "For a platform, the email hash that was sent."),
        create_contact_column("phone", "For a platform, the phone hash that was sent."),
        Column("is_certain", "boolean", "False if an export that added or removed the row did not finish."),
    ),
    partition_columns=("destination",),
)

LIFT = Table(
    "lift",
    "One row per campaign and day for which `aln lift` was run. Confidence intervals are at 95%.",
    (
        CAMPAIGN,
        Column("as_of", "date", "Conversions before this day were counted."),
        Column("since", "date", "The date of the first assignment included."),
        Column("goal", "string", "The definition of a conversion."),
        Column("audience", "long", "Users assigned to the treatment arm.", value_range=(1, None)),
        Column("audience_converters", "long", "Treatment users who converted since their assignment."),
        Column("holdout", "long", "Users assigned to the holdout.", value_range=(1, None)),
        Column("holdout_converters", "long", "Holdout users who converted since their assignment."),
        Column("audience_rate", "double", "The treatment arm's conversion rate.", value_range=(0, 1)),
        Column("holdout_rate", "double", "The holdout's conversion rate.", value_range=(0, 1)),
        Column("difference", "double", "`audience_rate` minus `holdout_rate`.", value_range=(-1, 1)),
        Column("difference_low", "double", "The lower confidence bound of `difference`."),
        Column("difference_high", "double", "The upper confidence bound of `difference`."),
        Column("lift", "double", "`difference` divided by `holdout_rate`; null if that is zero.", is_required=False),
        Column("lift_low", "double", "The lower confidence bound of `lift`."),
        Column("lift_high", "double", "The upper confidence bound of `lift`; null if unbounded.", is_required=False),
    ),
    unique_columns=("campaign", "as_of"),
)
