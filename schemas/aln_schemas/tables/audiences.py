"""Audience members, seeds, exclusions and audience statistics."""

from aln_schemas.tables.table import AS_OF, CAMPAIGN, MODEL_VERSION, USER_ID, Column, Table

SEED = "seed"
PAST_CUSTOMER = "past customer"

_MEMBER_COLUMNS = (
    CAMPAIGN,
    AS_OF,
    USER_ID,
    Column("rank", "long", "1 is best. Ties are broken by ascending user id.", value_range=(1, None)),
    Column(
        "score", "double", "Higher is better, within one campaign and day. Not a probability.", value_range=(-1e6, 1e6)
    ),
    Column("holdout", "boolean", "Whether the user is in the holdout."),
    MODEL_VERSION,
)

AUDIENCES = Table(
    "audiences",
    "One row per campaign, day and user.",
    _MEMBER_COLUMNS,
    partition_columns=("as_of",),
    unique_columns=("campaign", "as_of", "user_id"),
)

CURRENT_AUDIENCES = Table(
    "current_audiences",
    "One row per campaign and user to contact now: the latest audience, without the holdout, opt-outs, and ended or "
    "deleted campaigns.",
    _MEMBER_COLUMNS,
)

SEEDS = Table(
    "seeds",
    "One row per campaign, day and known seed.",
    (
        CAMPAIGN,
        AS_OF,
        USER_ID,
        Column(
            "value",
            "double",
            "The seed's weight, if the campaign weights its seeds.",
            is_required=False,
            is_personal=True,
        ),
        Column("is_cold", "boolean", "Whether the user has no event within `history_days`."),
    ),
    partition_columns=("as_of",),
    sort_columns=("campaign",),
)

EXCLUSIONS = Table(
    "exclusions",
    "One row per campaign, day and user excluded as a past customer or by `exclude`.",
    (CAMPAIGN, AS_OF, USER_ID, Column("reason", "string", f"`{PAST_CUSTOMER}`, or the first exclusion that applies.")),
    partition_columns=("as_of",),
    sort_columns=("campaign",),
)

OVERLAPS = Table(
    "audience_overlaps",
    "One row per ordered pair of campaigns that have common users in `current_audiences`.",
    (
        CAMPAIGN,
        Column("other", "string", "The other campaign."),
        Column("people", "long", "The number of users in both audiences.", value_range=(1, None)),
    ),
)

TRAITS = Table(
    "traits",
    "One row per campaign and entity that is over-represented in its latest audience or its seeds. Shares are "
    "estimated from samples.",
    (
        CAMPAIGN,
        AS_OF,
        Column("entity", "long", "The entity id, as in `entities`."),
        Column("type", "string", "The entity type.", allowed_values=("item", "attribute", "genre", "service")),
        Column("service", "string", "The entity's service; empty for a user attribute."),
        Column("name", "string", "An item's title or id, `name=value`, a genre's path, or a service."),
        Column(
            "audience",
            "double",
            "The share of the audience with this attribute, or with an event on this entity.",
            value_range=(0, 1),
        ),
        Column("seeds", "double", "The same share among the seeds.", value_range=(0, 1)),
        Column(
            "everyone", "double", "The same share among all users with an event or an attribute.", value_range=(0, 1)
        ),
        Column(
            "marks_audience", "double", "The divergence of `audience` from the share expected at its activity level."
        ),
        Column("marks_seeds", "double", "The same divergence for the seeds. Both are 0 if not significant."),
    ),
)
