"""The entry point of `aln`."""

import logging
import sys
from typing import Annotated

import typer

from aln_jobs.cli.commands import (
    backfill,
    check,
    data_docs,
    demo,
    erase,
    evaluate,
    explain,
    export,
    init,
    lift,
    maintain,
    ready,
    report,
    run,
    setup,
    sql,
    status,
)
from aln_jobs.cli.options import WorkspaceOption
from aln_jobs.cli.output import log_to_stderr
from aln_schemas.errors import AlnError

logger = logging.getLogger(__name__)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("demo")(demo.run_demo)
app.command("init")(init.generate_config)
app.command("check")(check.check_sources)
app.command("run")(run.run_pipeline)
app.command("backfill")(backfill.backfill_campaign)
app.command("evaluate")(evaluate.evaluate_scorers)
app.command("report")(report.write_report)
app.command("explain")(explain.explain_user)
app.command("export")(export.export_audience)
app.command("lift")(lift.measure_lift)
app.command("sql")(sql.run_query)
app.command("status")(status.show_status)
app.command("ready")(ready.check_readiness)
app.command("data-docs")(data_docs.build_data_docs)
app.command("erase")(erase.erase_users)
app.command("maintain")(maintain.maintain_lake)
app.command("setup")(setup.install_dependencies)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(f"aln {version('audiencelinknet')}")
        raise typer.Exit


@app.callback()
def store_global_options(
    context: typer.Context,
    workspace_directory: WorkspaceOption = None,
    show_version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Lookalike audiences from your own logs."""
    context.obj = workspace_directory


def main() -> None:
    """Run the command in `sys.argv`. Expected errors are printed without a traceback."""
    with log_to_stderr():
        try:
            app(prog_name="aln")
        except AlnError as error:
            logger.error("%s", error)
            sys.exit(error.exit_code)
        except ModuleNotFoundError as error:
            logger.error("`%s` is not installed. Install this package with its extra `jobs`, or `all`.", error.name)
            sys.exit(1)
        except OSError as error:  # for example, a full disk or a read-only directory
            logger.error("%s", error)
            sys.exit(1)
