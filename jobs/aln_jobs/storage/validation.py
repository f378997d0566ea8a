"""Validates rows against their table's declaration with Great Expectations, before they are committed."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import pyarrow as pa

from aln_jobs.storage.objects import ObjectStore
from aln_schemas.errors import CheckError
from aln_schemas.tables.writes import TableWrite

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

VALIDATION_RUN_FORMAT = "%Y-%m-%dT%H%M%S%z"  # of the directory names under `checks`
# Counts only, because a failing value may be personal data.
_RESULT_FORMAT = {"result_format": "BASIC", "partial_unexpected_count": 0}


@dataclass(frozen=True)
class ValidationFailure:
    """A failed expectation. `count` is the number of failing rows or, for a row count expectation, of all rows."""

    expectation: str
    columns: tuple[str, ...]
    count: int | None
    detail: str


class TableValidationError(CheckError):
    """New rows violate their table's declaration."""

    def __init__(self, table_name: str, failures: Sequence[ValidationFailure]) -> None:
        lines = [f"  {failure.expectation}({', '.join(failure.columns)}): {failure.detail}" for failure in failures]
        super().__init__("\n".join([f"The new rows of `{table_name}` failed validation; none was committed:", *lines]))
        self.table_name = table_name
        self.failures = failures


class TableValidator:
    """Stores each result under the run's start time, for `aln data-docs`."""

    def __init__(self, objects: ObjectStore, started_at: datetime) -> None:
        self._objects = objects
        self._prefix = f"checks/{started_at.astimezone(UTC).strftime(VALIDATION_RUN_FORMAT)}"

    def validate_rows(self, write: TableWrite[Any], rows: "DataFrame | pa.Table") -> None:
        """Raise TableValidationError unless `rows`, the materialized rows of `write`, are valid."""
        gx = import_great_expectations()
        if isinstance(rows, pa.Table):
            batch = _get_batch_definition("pandas").get_batch({"dataframe": rows.to_pandas()})
        else:
            batch = _get_batch_definition("spark").get_batch({"dataframe": rows})
        suite = gx.ExpectationSuite(write.table.name, expectations=_build_expectations(gx.expectations, write))
        outcome = batch.validate(suite, result_format=_RESULT_FORMAT)
        result_name = f"{self._prefix}/{write.table.name}-{uuid4().hex[:6]}.json"
        self._objects.write_bytes(result_name, json.dumps(outcome.to_json_dict()).encode())
        if not outcome.success:
            failures = [_parse_failure(result) for result in outcome.results if not result.success]
            raise TableValidationError(write.table.name, failures)


def import_great_expectations() -> Any:
    """Import the library, which is slow, and which reads its analytics switch on import."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    return import_module("great_expectations")


def _build_expectations(gxe: Any, write: TableWrite[Any]) -> list[Any]:
    min_count = write.min_row_count if write.expected_row_count is None else write.expected_row_count
    expectations = [gxe.ExpectTableRowCountToBeBetween(min_value=min_count, max_value=write.expected_row_count)]
    for column in write.table.columns:
        if column.is_required:
            expectations.append(gxe.ExpectColumnValuesToNotBeNull(column=column.name))
        if values := list(column.allowed_values):
            expectations.append(gxe.ExpectColumnValuesToBeInSet(column=column.name, value_set=values))
        if column.value_range:
            low, high = column.value_range
            expectations.append(gxe.ExpectColumnValuesToBeBetween(column=column.name, min_value=low, max_value=high))
    unique_columns = list(write.table.unique_columns)
    if len(unique_columns) == 1:
        expectations.append(gxe.ExpectColumnValuesToBeUnique(column=unique_columns[0]))
    elif unique_columns:
        expectations.append(gxe.ExpectCompoundColumnsToBeUnique(column_list=unique_columns))
    return expectations


def _parse_failure(result: Any) -> ValidationFailure:
    arguments = result.expectation_config.kwargs
    columns = (arguments["column"],) if "column" in arguments else tuple(arguments.get("column_list", ()))
    if (count := result.result.get("unexpected_count")) is not None:
        detail = f"{count:,} of {result.result['element_count']:,} rows fail"
    elif (count := result.result.get("observed_value")) is not None:
        qualifier = "at least " if arguments.get("max_value") is None else ""
        detail = f"{count:,} rows, expected {qualifier}{arguments['min_value']:,.0f}"
    else:
        detail = "could not be evaluated"
    return ValidationFailure(result.expectation_config.type, columns, count, detail)


@cache
def _get_gx_context() -> Any:
    context = import_great_expectations().get_context(mode="ephemeral")
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    return context


@cache
def _get_batch_definition(engine: str) -> Any:
    sources = _get_gx_context().data_sources
    source = sources.add_spark(engine, persist=False) if engine == "spark" else sources.add_pandas(engine)
    return source.add_dataframe_asset("rows").add_batch_definition_whole_dataframe("whole")
