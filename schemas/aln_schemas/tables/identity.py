"""Mappings from service-local and anonymous ids to user ids."""

from dataclasses import replace

from aln_schemas.tables.events import IS_ANONYMOUS, USER_KEY
from aln_schemas.tables.table import FILE, SOURCE, USER_ID, Column, Table

_ALIAS_COLUMNS = (Column("service", "string", "The service in which the alias is used."), USER_KEY, IS_ANONYMOUS)

LINKS = Table(
    "links",
    "One row per source, alias and user that occur together in that source.",
    (
        SOURCE,
        *_ALIAS_COLUMNS,
        Column("claimed_by", "string", "The linked user identifier in the source.", is_personal=True),
        FILE,
    ),
)

ALIASES = Table(
    "aliases",
    "One row per alias that is linked to a user.",
    (
        *_ALIAS_COLUMNS,
        replace(USER_ID, description="The user id; null unless exactly one known user is linked.", is_required=False),
        Column("claims", "long", "The number of users linked to the alias.", value_range=(1, None)),
    ),
)
