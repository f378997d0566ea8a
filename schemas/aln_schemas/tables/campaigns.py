"""The state of each campaign, and the counts of each published audience."""

from aln_schemas.tables.table import AS_OF, CAMPAIGN, DEFINITION, EXPERIMENT, MODEL_VERSION, Column, Table


def _create_count_columns(*, is_required: bool, **descriptions: str) -> tuple[Column, ...]:
    return tuple(
        Column(name, "long", text, is_required=is_required, value_range=(0, None))
        for name, text in descriptions.items()
    )


SEED_FUNNEL = {
    "seed_rows": "Rows of the seed file that have an identifier, or events that match the seed rule.",
    "distinct_seeds": "Distinct ids or email addresses in those rows.",
    "seeds": "Known users that those identifiers match.",
    "cold_seeds": "Seeds with no event within `history_days`.",
}

CAMPAIGNS = Table(
    "campaigns",
    "One row per campaign that has a file or was ever published, as of the latest run.",
    (
        CAMPAIGN,
        Column(
            "state",
            "string",
            "The campaign state. A failing campaign keeps its last audience.",
            allowed_values=("live", "waiting", "failing", "scheduled", "ended", "deleted"),
        ),
        Column("problem", "string", "The error message of a failing campaign.", is_required=False),
        Column("as_of", "date", "The as-of date of the latest audience.", is_required=False),
        Column(
            "settings", "string", "The campaign's settings as JSON; null if its file is invalid.", is_required=False
        ),
        *_create_count_columns(is_required=False, **SEED_FUNNEL),
    ),
    unique_columns=("campaign",),
)

CAMPAIGN_RUNS = Table(
    "campaign_runs",
    "One row per published audience, even an empty one. `known` is the sum of `seeds` and the five columns after it.",
    (
        CAMPAIGN,
        AS_OF,
        MODEL_VERSION,
        Column("published_at", "timestamp", "The start time of the run that published the audience."),
        Column("is_live", "boolean", "Whether it was written to `current_audiences`; false for a past date."),
        Column("settings", "string", "The campaign's settings as JSON."),
        DEFINITION,
        EXPERIMENT,
        Column("holdout_share", "double", "The campaign's `holdout`.", value_range=(0, 1)),
        *_create_count_columns(
            is_required=True,
            known="Users with an earlier event, or listed in a `users` source.",
            past_customers="Users excluded because they matched the seed rule earlier.",
            excluded="Remaining users excluded by `exclude`.",
            opted_out="Remaining users who had opted out.",
            outside_only="Remaining users who do not match `only`.",
            eligible="Users eligible for the audience.",
            **SEED_FUNNEL,
            wanted="The campaign's `size`, as a count.",
            members="Selected users, including the holdout.",
            held_out="Selected users in the holdout.",
        ),
    ),
    unique_columns=("campaign", "as_of"),
)
