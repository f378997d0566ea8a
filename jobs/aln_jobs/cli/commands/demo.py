"""`aln demo`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated

import typer

from aln_jobs.api import Client
from aln_jobs.cli.output import print_table, show_progress

logger = logging.getLogger(__name__)


def run_demo(
    directory: Annotated[Path, typer.Argument(metavar="[DIR]", help="A new or empty directory.")] = Path("demo"),
    user_count: Annotated[
        int, typer.Option("--users", min=1000, max=100_000_000, help="Each user has about 30 events.")
    ] = 5000,
    random_seed: Annotated[int, typer.Option("--seed", min=0, help="The same seed generates the same logs.")] = 0,
) -> None:
    """Create a workspace of synthetic logs from three services, run the pipeline, and show the audiences."""
    result = Client(directory, show_progress=show_progress).run_demo(user_count=user_count, random_seed=random_seed)
    print_table(result.overview)
    print(f"The report: {result.report_path}")
    example_query = "select * from current_audiences order by rank limit 10"
    logger.info("Next: %s", shlex.join(["aln", "sql", "--workspace", str(directory), example_query]))
