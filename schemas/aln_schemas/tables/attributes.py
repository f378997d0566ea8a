"""Item and user attributes, with their validity periods."""

from datetime import date

from aln_schemas.tables.table import ITEM_ID, SERVICE, SOURCE, UNTIL, USER_ID, Column, Table

MIN_VALID_FROM = date(1970, 1, 1)
GENRE_SEPARATOR = " > "

_NAME = Column(
    "name",
    "string",
    "The attribute name; null in the row that records that the source lists the id.",
    is_required=False,
)
VALIDITY_COLUMNS = (
    Column("mapping", "string", "A hash of the source settings that the row was loaded with."),
    Column(
        "day",
        "date",
        f"The row is valid after this day: the day before its load, or {MIN_VALID_FROM} for a first load.",
    ),
    UNTIL,
)

ITEMS = Table(
    "items",
    "One row per item, attribute value and validity period.",
    (
        SOURCE,
        SERVICE,
        ITEM_ID,
        _NAME,
        Column("value", "string", "The attribute's value; where `name` is null, the item's title.", is_required=False),
        Column(
            "parent", "string", "For a genre, its ancestor genres, joined by ` > `; otherwise null.", is_required=False
        ),
        *VALIDITY_COLUMNS,
    ),
)

USERS = Table(
    "users",
    "One row per user, attribute value and validity period.",
    (
        SOURCE,
        USER_ID,
        _NAME,
        Column("value", "string", "The attribute's value.", is_required=False, is_personal=True),
        *VALIDITY_COLUMNS,
    ),
    sort_columns=("user_id",),
)
