"""The knowledge graph."""

from aln_schemas.tables.table import MONTH, UNTIL, Column, Table

ENTITIES = Table(
    "entities",
    "One row per node that the graph has ever had.",
    (
        Column(
            "entity", "long", "A stable hash of type, service and key.", is_personal=True, erasure_match="entity_id"
        ),
        Column(
            "type",
            "string",
            "The entity type.",
            allowed_values=("user", "item", "attribute", "genre", "service", "band"),
        ),
        Column("service", "string", "The entity's service; empty for users and user attributes."),
        Column("key", "string", "An id, `name=value`, or a genre's path.", is_personal=True),
    ),
    unique_columns=("entity",),
    sort_columns=("type", "key"),
)

TRIPLES = Table(
    "triples",
    "One row per edge of the graph and day. As of day D, the rows with `day` < D <= `until` are valid.",
    (
        Column("head", "long", "The source entity.", is_personal=True, erasure_match="entity_id"),
        Column(
            "relation", "string", "`service/action`, or the name of an attribute, a genre level or an activity bucket."
        ),
        Column("tail", "long", "The target entity."),
        Column("day", "date", "The day of the events, or the day after which an attribute is valid."),
        UNTIL,
        Column(
            "kind",
            "string",
            "The relation category.",
            allowed_values=("action", "demographic", "behaviour", "attribute", "hierarchy", "service"),
        ),
        Column("events", "long", "For an action, the number of events.", is_required=False, value_range=(1, None)),
        Column("quantity", "double", "For an action, the number of units.", is_required=False, value_range=(0, None)),
        Column("spend", "double", "For an action, the sum of value times quantity.", is_required=False),
        MONTH,
    ),
    partition_columns=("kind", "month"),
)
