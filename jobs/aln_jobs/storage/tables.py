"""The lake's tables on the driver, through `deltalake`. Needs no JVM."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable, Schema, write_deltalake

from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.validation import TableValidator
from aln_schemas.errors import RunError, SettingsError, validate_format_version
from aln_schemas.tables import TABLES
from aln_schemas.tables.table import FORMAT_VERSION, Table
from aln_schemas.tables.writes import Append, Overwrite, ReplaceWhere, TableWrite

_FORMAT_PROPERTY = "aln.formatVersion"
_STATISTICS_PROPERTY = "delta.dataSkippingStatsColumns"
_UNSUPPORTED_PATH_CHARACTERS = frozenset("[]|^")  # `deltalake` panics on these

type DriverRows = Sequence[Mapping[str, Any]] | pa.Table


class TableStore:
    """Reads follow today's declarations even before a migration: a missing table is empty, a missing column null."""

    def __init__(self, objects: ObjectStore, validator: TableValidator) -> None:
        if characters := _UNSUPPORTED_PATH_CHARACTERS.intersection(objects.get_uri()):
            raise SettingsError(
                f"The lake's path, {objects.get_uri()}, cannot contain `{min(characters)}`. Rename it, or set `lake`."
            )
        self.objects = objects
        self.validator = validator

    @property
    def has_tables(self) -> bool:
        return any(map(self.has_table, TABLES))

    def get_uri(self, table: Table) -> str:
        """Return the location of `table`."""
        return self.objects.get_uri(table.name)

    def has_table(self, table: Table) -> bool:
        """Return whether `table` has been created."""
        return any(name.endswith(".json") for name in self.objects.list_names(f"{table.name}/_delta_log"))

    def open_table(self, table: Table) -> DeltaTable:
        """Open the latest version of `table`, and raise if this release cannot read its format."""
        delta_table = DeltaTable(self.get_uri(table))
        format_version = delta_table.metadata().configuration.get(_FORMAT_PROPERTY, "none")
        validate_format_version(self.get_uri(table), format_version, FORMAT_VERSION)
        if delta_table.protocol().min_reader_version > 1:  # Arrow would then return deleted rows
            raise RunError(f"{self.get_uri(table)} uses deletion vectors or another reader feature. Disable it.")
        return delta_table

    def validate_formats(self) -> None:
        """Raise if any existing table has an unsupported format."""
        for table in filter(self.has_table, TABLES):
            self.open_table(table)

    def read_rows(self, table: Table) -> list[dict[str, Any]]:
        """Read all rows of a small table."""
        if not self.has_table(table):
            return []
        nulls = dict.fromkeys(table.column_names)
        return [nulls | row for row in pa.table(self.open_table(table).scan()).to_pylist()]

    def open_dataset(self, table: Table, column_names: Sequence[str]) -> ds.Dataset:
        """Return the latest version of `table` as a lazy Arrow dataset."""
        schema = _build_arrow_schema(table)
        selected_schema = pa.schema(map(schema.field, column_names))
        if not self.has_table(table):
            return ds.dataset(selected_schema.empty_table())
        # The default file system is written in Python, and a late read through it can abort the process at exit.
        filesystem = self.objects.get_filesystem(table.name)
        dataset = self.open_table(table).to_pyarrow_dataset(schema=schema, filesystem=filesystem)
        return dataset.replace_schema(selected_schema)

    def is_empty(self, table: Table) -> bool:
        """Return whether `table` has no data files."""
        return not (self.has_table(table) and self.open_table(table).file_uris())

    def get_table_ids(self, *tables: Table) -> list[str]:
        """Return ids that change when a table is deleted and created again."""
        return [table_id for table_id, _ in self.get_table_versions(*tables)]

    def get_table_versions(self, *tables: Table) -> list[tuple[str, int]]:
        """Return (id, version) pairs, which change with every commit."""
        delta_tables = map(self.open_table, tables)
        return [(str(delta_table.metadata().id), delta_table.version()) for delta_table in delta_tables]

    def commit_writes(self, *writes: TableWrite[Any]) -> None:
        """Validate every write, whose rows are `DriverRows`, and then commit each in order."""
        typed_writes = [replace(write, rows=_convert_rows(write.table, write.rows)) for write in writes]
        for write in typed_writes:
            self.validator.validate_rows(write, write.rows)
        for write in typed_writes:
            self.commit_unvalidated(write)

    def commit_unvalidated(self, write: TableWrite[Any]) -> None:
        """Commit a write of `DriverRows` without importing Great Expectations."""
        delta_table = self.open_table(write.table)
        rows = _convert_rows(write.table, write.rows)
        match write.mode:
            case Append():
                write_deltalake(delta_table, rows, mode="append")
            case Overwrite():
                write_deltalake(delta_table, rows, mode="overwrite")
            case ReplaceWhere(row_filter):
                write_deltalake(delta_table, rows, mode="overwrite", predicate=row_filter.to_sql(_format_literal))

    def update_schema(self, table: Table) -> None:
        """Create `table`, or add the declared columns that it lacks. Each step is one commit, and idempotent."""
        statistics_columns = ",".join(
            column.name
            for column in table.columns
            if not column.is_personal and column.name not in table.partition_columns
        )
        schema = _build_delta_schema(table)
        if not self.has_table(table):
            DeltaTable.create(
                self.get_uri(table),
                schema,
                partition_by=list(table.partition_columns),
                description=table.description,
                configuration={_FORMAT_PROPERTY: str(FORMAT_VERSION), _STATISTICS_PROPERTY: statistics_columns},
                raise_if_key_not_exists=False,
            )
            return
        delta_table = self.open_table(table)
        stored_names = {field.name for field in delta_table.schema().fields}
        if new_fields := [field for field in schema.fields if field.name not in stored_names]:
            delta_table.alter.add_columns(new_fields)
        if delta_table.metadata().configuration.get(_STATISTICS_PROPERTY) != statistics_columns:
            delta_table.alter.set_table_properties({_STATISTICS_PROPERTY: statistics_columns})


def _build_delta_schema(table: Table) -> Schema:
    fields = [
        {"name": column.name, "type": column.type, "nullable": True, "metadata": {"comment": column.description}}
        for column in table.columns
    ]
    return Schema.from_json(json.dumps({"type": "struct", "fields": fields}))


def _build_arrow_schema(table: Table) -> pa.Schema:
    """Omit the comments: `deltalake` rejects rows whose comments differ from those that an earlier release stored."""
    return pa.schema(field.remove_metadata() for field in pa.schema(_build_delta_schema(table).to_arrow()))


def _convert_rows(table: Table, rows: DriverRows) -> pa.Table:
    names = set(rows.column_names) if isinstance(rows, pa.Table) else set[str]().union(*rows)
    if unknown_names := names.difference(table.column_names):
        raise ValueError(f"Table `{table.name}` has no columns named {sorted(unknown_names)}.")
    schema = _build_arrow_schema(table)
    if isinstance(rows, pa.Table):
        return rows.select(table.column_names).cast(schema)
    return pa.Table.from_pylist(rows, schema)


def _format_literal(value: str | date) -> str:
    """Escape `value` in standard SQL, which `deltalake` parses and Spark does not."""
    return "'" + str(value).replace("'", "''") + "'"
