"""`aln sql`."""

import json
import sys
from enum import StrEnum
from typing import Annotated

import typer

from aln_jobs.cli.options import WorkspaceOption, create_client
from aln_jobs.cli.output import print_table
from aln_jobs.delivery.csv_writer import write_csv


class OutputFormat(StrEnum):
    """The values of `--format`."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def run_query(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="DuckDB SQL that refers to the tables by name.")],
    output_format: Annotated[OutputFormat, typer.Option("--format")] = OutputFormat.TABLE,
    include_private: Annotated[
        bool, typer.Option("--private", help="Include columns that may hold contact details.")
    ] = False,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Query the lake's tables."""
    rows = create_client(context, workspace_directory).run_query(query, include_private=include_private)
    match output_format:
        case OutputFormat.TABLE:
            print_table(rows)
        case OutputFormat.CSV:
            write_csv(rows, sys.stdout)
        case OutputFormat.JSON:
            json.dump(rows.to_pylist(), sys.stdout, default=str, ensure_ascii=False)
            print()
