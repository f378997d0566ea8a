"""Events, and their daily summary."""

from dataclasses import replace

from aln_schemas.tables.table import FILE, ITEM_ID, LOADED_AT, MONTH, SERVICE, SOURCE, USER_ID, Column, Table

RETURN = "return"
CANCEL = "cancel"
MAX_AMOUNT = 1e15

USER_KEY = Column(
    "user_key", "string", "The user identifier in the source.", is_personal=True, erasure_match="user_key"
)
IS_ANONYMOUS = Column("is_anonymous", "boolean", "Whether `user_key` is an anonymous id, such as a cookie id.")
_ACTION = Column("action", "string", f"The action, in lowercase. A negative quantity sets it to `{RETURN}`.")
_DAY = Column("day", "date", "The day of the event, in the workspace's time zone.")
_AMOUNT_RANGE = (-MAX_AMOUNT, MAX_AMOUNT)

EVENTS = Table(
    "events",
    "One row per accepted event.",
    (
        SOURCE,
        SERVICE,
        USER_ID,
        ITEM_ID,
        _ACTION,
        Column("time", "timestamp", "The event time."),
        Column("value", "double", "The unit price.", is_required=False, value_range=_AMOUNT_RANGE),
        Column(
            "quantity",
            "double",
            "The number of units; null counts as one.",
            is_required=False,
            value_range=_AMOUNT_RANGE,
        ),
        Column("event_id", "string", "The event id in the source.", is_required=False, is_personal=True),
        Column("order_id", "string", "The order id in the source.", is_required=False, is_personal=True),
        USER_KEY,
        IS_ANONYMOUS,
        Column("is_derived", "boolean", "Whether the event was resolved from a row of `waiting_events`."),
        FILE,
        LOADED_AT,
        _DAY,
        MONTH,
    ),
    partition_columns=("month",),
)

WAITING_EVENTS = Table(
    "waiting_events",
    "One row per event that has only an alias, or refund that has only an order id. The row stays here, and is also "
    "in `events` while its user or order can be resolved.",
    tuple(
        replace(column, is_required=False) if column in (ITEM_ID, USER_KEY) else column
        for column in EVENTS.columns
        if column.name not in ("user_id", "is_derived")
    ),
    partition_columns=("month",),
)

EVENT_DAYS = Table(
    "event_days",
    "One row per source, action and day that has events.",
    (
        SOURCE,
        SERVICE,
        _ACTION,
        _DAY,
        Column("events", "long", "The number of events.", value_range=(1, None)),
        Column("digest", "long", "A hash of those events, which later stages use to detect changes."),
    ),
    unique_columns=("source", "service", "action", "day"),
)
