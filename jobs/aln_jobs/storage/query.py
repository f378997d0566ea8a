"""SQL over the lake's tables, with DuckDB."""

import re
from typing import Any, Self

import duckdb
import pyarrow as pa

from aln_jobs.storage.tables import TableStore
from aln_schemas.errors import SettingsError
from aln_schemas.tables import TABLES


class QueryEngine:
    """Can read the lake's tables and no other file. A table is pinned to its version when a query first names it."""

    def __init__(self, tables: TableStore, *, timezone: str = "UTC", include_private: bool = False) -> None:
        if not tables.has_tables:
            raise SettingsError(f"There are no tables in {tables.objects.get_uri()} yet. `aln run` creates them.")
        self._tables = tables
        self._include_private = include_private
        self._unregistered_tables = {table.name: table for table in TABLES}
        self._connection = duckdb.connect(config={"enable_external_access": False, "python_enable_replacements": False})
        self._connection.execute("SET TimeZone = ?", [timezone])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def register_table(self, name: str, rows: pa.Table) -> None:
        """Make `rows` available to queries as `name`."""
        self._connection.register(name, rows)

    def fetch_arrow(self, sql: str, **parameters: object) -> pa.Table:
        """Run `sql`, with `parameters` bound to its `$name` placeholders."""
        self._register_lake_tables(set(re.findall(r"\w+", sql.lower())))
        result = self._connection.sql(sql, params=parameters or None)
        return pa.table({}) if result is None else result.to_arrow_table()

    def fetch_rows(self, sql: str, **parameters: object) -> list[dict[str, Any]]:
        """Like `fetch_arrow`, but return one dictionary per row."""
        return self.fetch_arrow(sql, **parameters).to_pylist()

    def run_user_query(self, sql: str) -> pa.Table:
        """Run a query that a user wrote, and raise SettingsError if it is invalid."""
        if re.search(r"\b(show|information_schema|duckdb_\w+)\b", sql.lower()):
            self._register_lake_tables(set(self._unregistered_tables))
        try:
            return self.fetch_arrow(sql)
        except duckdb.Error as error:
            raise SettingsError(f"{error}\nThe tables are: {', '.join(table.name for table in TABLES)}.") from None

    def _register_lake_tables(self, names: set[str]) -> None:
        for name in names.intersection(self._unregistered_tables):
            table = self._unregistered_tables.pop(name)
            column_names = [column.name for column in table.columns if self._include_private or not column.is_private]
            self._connection.register(name, self._tables.open_dataset(table, column_names))
