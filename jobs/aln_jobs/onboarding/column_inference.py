"""Infers a file's source type and column mapping from its column names and sampled values."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from aln_jobs.ingestion.files.columns import find_column_name, normalize_column_name
from aln_jobs.onboarding.sample import ColumnSample
from aln_schemas.presets import PRESETS

type ColumnsByRole = dict[str, str]  # a role is a source setting that names a column, such as `user` or `time`

_ID_SUFFIX = "(id|no|nr|num|number|code|key)"
_USER_NOUN = "(customer|user|member|client|account|reviewer|reader|buyer|shopper|cust|contact|visitor)"
_ITEM_NOUN = "(item|product|stock|article|variant|hotel|movie|book|listing|content)"
# Each role's patterns are in priority order.
_ROLE_PATTERNS = {
    "user": (_USER_NOUN + _ID_SUFFIX, _USER_NOUN, "uid"),
    "item": (f"{_ITEM_NOUN}s?{_ID_SUFFIX}", f"{_ITEM_NOUN}?(sku|asin|isbn|ean|gtin)", _ITEM_NOUN),
    "time": (
        "(event|order|invoice|transaction|purchase)?(timestamp|datetime|time|date|dt|ts)",
        "(order|creat|purchas)ed?at|at",
        ".*(time|date).*",
    ),
    "action": ("(event|action|behaviou?r|activity)(name|type)?", "type"),
    "value": (f"(unit|{_ITEM_NOUN})?price", ".*price"),
    "quantity": ("quantity|qty|units",),
    "id": ("(event|message)id",),
    "email": (f"{_USER_NOUN}?e?mail(address)?",),
    "phone": (f"{_USER_NOUN}?(phone|tel|telephone|mobile)(number|no)?",),
    "title": (f"{_ITEM_NOUN}?(title|name)", "description"),
}
_GENRE_COLUMN = re.compile("categor|department|dept|class|genre|group|family|section")
_NUMERIC_COLUMN = re.compile("price|cost|weight|stock")
_IDENTIFYING_COLUMN = re.compile("name|address|street|birth|dob|mail|phone|passport|card|note|comment")
_SENSITIVE_COLUMN = re.compile("relig|faith|ethnic|race|health|disab|diagnos|pregnan|orientation|politic|union")
_OPT_OUT_FILE = re.compile("unsub|optout|suppress|donotcontact|blocklist")
_OPT_IN_FILE = re.compile("resubscri|optin(?!g)")
_IDENTITY_FILE = re.compile("link|identit|alias|mapping")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/-](\d\d?)[/-]")
_MAX_MONTH = 12
_MAX_ACTION_COUNT = 30
# A column is categorical if its distinct values are within either limit.
_MAX_DISTINCT_SHARE = 0.7
_MAX_DISTINCT_COUNT = 12


@dataclass(frozen=True)
class InferredMapping:
    """The settings inferred for a source in `section` of aln.yaml, and a YAML comment for some of their keys."""

    section: str
    options: dict[str, Any]
    comments: dict[str, str] = field(default_factory=dict)


def infer_mapping(file_name: str, sample: ColumnSample) -> InferredMapping | None:
    """Infer the source type and column mapping of a file. Return None if it matches no source type."""
    for preset in PRESETS.values():
        if all(find_column_name(column, sample) for column in preset.required_columns):
            return InferredMapping("events", {"preset": preset.name})
    roles = _infer_roles(sample)
    normalized_name = normalize_column_name(file_name)
    user_column = roles.get("user") or roles.get("email")
    item_column = roles.get("item") or roles.get("title")
    if _OPT_OUT_FILE.search(normalized_name) and (options := _infer_opt_out_options(roles, sample)):
        return InferredMapping("opt_outs", options)
    if user_column and _OPT_IN_FILE.search(normalized_name) and "time" in roles:
        comments = {"time": "CHECK: each row revokes that user's earlier opt-outs"}
        return InferredMapping("opt_ins", _select_roles(roles, "user", "email", "time"), comments)
    # A user list may also have a name and a date, but it has one row per user.
    if user_column and item_column and "time" in roles and ("item" in roles or _has_duplicates(sample[user_column])):
        return _infer_event_mapping(roles | {"user": user_column, "item": item_column}, sample)
    other_columns = [column for column in sample if column not in roles.values()]
    if "user" in roles and len(other_columns) == 1 and _IDENTITY_FILE.search(normalized_name):
        comments = {"service": "CHECK: the service whose local user ids are in `alias`"}
        return InferredMapping("identities", {"alias": other_columns[0], "user": roles["user"]}, comments)
    if "item" in roles and not user_column:
        return _infer_item_mapping(roles, other_columns, sample)
    if user_column and "item" not in roles:
        return _infer_user_mapping(roles | {"user": user_column}, other_columns, sample)
    return None


def to_identifier(text: str) -> str:
    """Convert `text` to a lowercase name of word characters."""
    return re.sub(r"\W+", "_", text.lower()).strip("_") or "unnamed"


def _infer_roles(sample: ColumnSample) -> ColumnsByRole:
    roles: ColumnsByRole = {}
    for role, patterns in _ROLE_PATTERNS.items():
        columns = [column for column in sample if column not in roles.values()]
        full_names = [(column, normalize_column_name(column)) for column in columns]
        leaf_names = [(column, normalize_column_name(column.rpartition(".")[2])) for column in columns]
        names = full_names + leaf_names
        matches = [column for pattern in patterns for column, name in names if re.fullmatch(pattern, name)]
        if role == "time":
            matches += [column for column in columns if sample[column] and isinstance(sample[column][0], date)]
        if matches:
            roles[role] = matches[0]
    return roles


def _infer_opt_out_options(roles: ColumnsByRole, sample: ColumnSample) -> dict[str, Any]:
    if options := _select_roles(roles, "user", "email"):
        return options
    # The email column of an opt-out list may have any name.
    for column, values in sample.items():
        if values and all("@" in str(value) for value in values):
            return {"email": column}
    return {}


def _infer_event_mapping(roles: ColumnsByRole, sample: ColumnSample) -> InferredMapping:
    options = _select_roles(roles, "user", "item", "time") | {"action": "buy"}
    options |= _select_roles(roles, "value", "quantity", "id")
    comments = {
        "action": "CHECK: every row is treated as a purchase",
        "value": "CHECK: the unit price",
        "quantity": "a negative quantity is a return",
    }
    actions = sorted({str(value).lower() for value in sample.get(roles.get("action", ""), ())})
    if 0 < len(actions) <= _MAX_ACTION_COUNT:
        options["action"] = {"column": roles["action"]}
        comments["action"] = f"sampled: {', '.join(actions)}. To rename or skip some, add `values: {{order: buy}}`"
    if roles.get("title", roles["item"]) != roles["item"]:
        comments["item"] = f"for titles in reports, also list these files under `items`, with `title: {roles['title']}`"
    if _has_ambiguous_date_order(sample[roles["time"]]):
        comments["time"] = "CHECK: if all dates are ambiguous, add `date_order: day_first` or `month_first`"
    return InferredMapping("events", options, comments)


def _infer_item_mapping(roles: ColumnsByRole, other_columns: list[str], sample: ColumnSample) -> InferredMapping:
    columns = [column for column in other_columns if _is_categorical(column, sample[column])]
    genre_columns = [column for column in columns if _GENRE_COLUMN.search(normalize_column_name(column))]
    genre_columns.sort(key=lambda column: len(set(sample[column])))
    options = _select_roles(roles, "item", "title")
    if attribute_columns := [column for column in columns if column not in genre_columns]:
        options["attributes"] = _map_names_to_columns(attribute_columns)
    if genre_columns:
        options["genres"] = _map_names_to_columns(genre_columns)
    comments = {"attributes": "name: column. Campaigns select items by these names", "genres": "broadest level first"}
    return InferredMapping("items", options, comments)


def _infer_user_mapping(roles: ColumnsByRole, other_columns: list[str], sample: ColumnSample) -> InferredMapping:
    attribute_columns = [
        column
        for column in other_columns
        if _is_categorical(column, sample[column]) and not _IDENTIFYING_COLUMN.search(normalize_column_name(column))
    ]
    options = _select_roles(roles, "user", "email", "phone")
    if attributes := _map_names_to_columns(attribute_columns):
        options["attributes"] = attributes
    if sensitive_names := [name for name in attributes if _SENSITIVE_COLUMN.search(name)]:
        options["sensitive"] = sensitive_names
    comments = {
        "attributes": "CHECK: list under `sensitive` any that the model must not use",
        "phone": "for numbers without a country code, add a region such as `phone_region: JP`",
    }
    return InferredMapping("users", options, comments)


def _has_duplicates(values: list[Any]) -> bool:
    return len(set(values)) < len(values)


def _has_ambiguous_date_order(timestamps: list[Any]) -> bool:
    matches = filter(None, (_DAY_AND_MONTH.match(str(timestamp)) for timestamp in timestamps))
    numbers = [int(number) for match in matches for number in match.groups()]
    return bool(numbers) and max(numbers) <= _MAX_MONTH


def _is_categorical(column: str, values: list[Any]) -> bool:
    has_continuous_values = any(isinstance(value, float | date) for value in values)
    if not values or has_continuous_values or _NUMERIC_COLUMN.search(normalize_column_name(column)):
        return False
    return len(set(values)) <= max(_MAX_DISTINCT_SHARE * len(values), _MAX_DISTINCT_COUNT)


def _select_roles(roles: ColumnsByRole, *names: str) -> dict[str, Any]:
    return {name: roles[name] for name in names if name in roles}


def _map_names_to_columns(columns: list[str]) -> dict[str, str]:
    return {to_identifier(column): column for column in columns if to_identifier(column) != "id"}
