"""Conversions between key paths and nested Spark columns and schemas."""

from collections import defaultdict
from collections.abc import Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, DataType, StringType, StructField, StructType

from aln_jobs.ingestion.files.columns import ARRAY_STEP, KeyPath


def explode_paths(rows: DataFrame, paths: Iterable[KeyPath]) -> tuple[DataFrame, list[Column]]:
    """Explode each array that `paths` traverse, once. Return the rows, and the column at each path."""
    element_columns: dict[KeyPath, Column] = {}
    values = []
    for path in paths:
        value = F.col("`" + path[0].replace("`", "``") + "`")
        for depth, step in enumerate(path[1:], 2):
            if step == ARRAY_STEP and path[:depth] not in element_columns:
                name = f"_aln_element{len(element_columns)}"
                rows = rows.withColumn(name, F.explode_outer(value))
                element_columns[path[:depth]] = F.col(name)
            value = element_columns[path[:depth]] if step == ARRAY_STEP else value.getField(step)
        values.append(value)
    return rows, values


def build_string_schema(paths: Iterable[KeyPath]) -> DataType:
    """Build the nested type that has a string leaf at each of `paths`."""
    subpaths_by_step: dict[str, list[KeyPath]] = defaultdict(list)
    for step, *subpath in filter(None, paths):
        subpaths_by_step[step].append(tuple(subpath))
    if not subpaths_by_step:
        return StringType()
    if ARRAY_STEP in subpaths_by_step:
        return ArrayType(build_string_schema(subpaths_by_step[ARRAY_STEP]))
    return StructType([StructField(key, build_string_schema(subpaths)) for key, subpaths in subpaths_by_step.items()])


def list_leaf_paths(data_type: DataType) -> list[KeyPath]:
    """Return the path to every leaf of `data_type`."""
    if isinstance(data_type, StructType):
        return [(field.name, *path) for field in data_type for path in list_leaf_paths(field.dataType)]
    if isinstance(data_type, ArrayType):
        return [(ARRAY_STEP, *path) for path in list_leaf_paths(data_type.elementType)]
    return [()]
