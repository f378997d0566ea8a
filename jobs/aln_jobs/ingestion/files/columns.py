"""Resolution of configured column names against a header or nested data.

A tree is a JSON record, or a schema in the same shape: nested dicts and lists, with values or types as leaves.
"""

import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

ARRAY_STEP = "[]"

type KeyPath = tuple[str, ...]  # object keys, and ARRAY_STEP for each array traversed


def normalize_column_name(name: str) -> str:
    """Remove the case, whitespace and punctuation of a column name."""
    return re.sub(r"[\W_]", "", name).casefold() or name.strip()


def find_column_name(name: str, candidates: Iterable[str]) -> str | None:
    """Return the only candidate that equals `name`, exactly or else after normalization."""
    candidates = list(candidates)
    normalized_name = normalize_column_name(name)
    matches = [candidate for candidate in candidates if candidate == name] or [
        candidate for candidate in candidates if normalize_column_name(candidate) == normalized_name
    ]
    return matches[0] if len(matches) == 1 else None


def split_column_path(column: str) -> KeyPath:
    """Split a column such as `items[].id` into its steps."""
    return tuple(re.findall(r"\[\]|(?:(?!\[\])[^.])+", column))


def find_column_path(column: str, tree: Any) -> KeyPath | None:
    """Return the path to `column` in `tree`, where `a.b` is either one key or two nested keys."""
    if not column:
        return ()
    if isinstance(tree, dict) and not column.endswith(ARRAY_STEP) and (key := find_column_name(column, tree)):
        return (key,)
    first_step = next(iter(split_column_path(column)), "")
    if first_step == ARRAY_STEP:
        children = [(ARRAY_STEP, element) for element in tree] if isinstance(tree, list) else []
    else:
        children = [(key, tree[key])] if isinstance(tree, dict) and (key := find_column_name(first_step, tree)) else []
    remainder = column.lstrip(".").removeprefix(first_step).removeprefix(".")
    for step, subtree in children:
        if (subpath := find_column_path(remainder, subtree)) is not None:
            return (step, *subpath)
    return None


def build_type_tree(data_type: pa.DataType | pa.Schema) -> Any:
    """Convert a schema to a tree whose leaves are Arrow types."""
    if isinstance(data_type, pa.Schema) or pa.types.is_struct(data_type):
        return {field.name: build_type_tree(field.type) for field in data_type}
    if pa.types.is_list(data_type) or pa.types.is_large_list(data_type):
        return [build_type_tree(data_type.value_type)]
    return data_type


def get_leaf(tree: Any, path: KeyPath) -> Any:
    """Return the node of `tree` at `path`, taking the first element of each array."""
    for step in path:
        tree = tree[0 if step == ARRAY_STEP else step]
    return tree


def list_leaf_columns(tree: Any, prefix: str = "") -> list[str]:
    """Return the name of every leaf of `tree`, in the syntax of aln.yaml."""
    if isinstance(tree, dict):
        return [
            name for key, subtree in tree.items() for name in list_leaf_columns(subtree, f"{prefix}.{key}".lstrip("."))
        ]
    if isinstance(tree, list) and any(isinstance(element, dict) for element in tree):
        return list(dict.fromkeys(name for element in tree for name in list_leaf_columns(element, prefix + ARRAY_STEP)))
    return [prefix]
