"""Prints docs/tables.md from the declarations."""

from aln_schemas.tables import GROUPS
from aln_schemas.tables.table import Table

_INTRODUCTION = """\
# Tables

<!-- Written by `make docs`, from schemas/aln_schemas/tables. -->

Each is a Delta table at `<lake>/<name>`, which Spark and the `deltalake` package read as it is.

`aln sql QUERY [--format table|csv|json]` runs DuckDB's SQL over them by name, with no JVM, and reaches no other file.
Private columns need `--private`. In CSV, text that a spreadsheet would run as a formula gets a leading `'`; JSON is
exact. [Queries](queries.md) has examples.
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for title, tables in GROUPS.items():
        lines += [f"## {title}", "", *map(_section, tables)]
    return "\n".join(lines)


def _section(table: Table) -> str:
    lines = [f"### {table.name}", "", table.description, "", "| column | type | meaning |", "| --- | --- | --- |"]
    for column in table.columns:
        choices = f" One of: {', '.join(column.allowed)}." if column.allowed else ""
        lines.append(
            f"| `{column.name}` | {column.type} | {column.description}{choices}{' Private.' * column.private} |"
        )
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    print(page(), end="")
