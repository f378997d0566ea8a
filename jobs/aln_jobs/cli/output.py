"""Terminal output. Log messages and progress go to stderr, so that results on stdout can be piped."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import TYPE_CHECKING, Any, override

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from aln_jobs.delivery.csv_writer import iterate_rows

if TYPE_CHECKING:
    import pyarrow as pa

_MAX_PRINTED_ROWS = 200
_PIPED_OUTPUT_WIDTH = 10_000  # so that no cell wraps
_PROGRESS_POLL_SECONDS = 0.25
_STYLE_BY_LEVEL = {logging.WARNING: "yellow", logging.ERROR: "red"}

# It looks up `sys.stderr` on every write.
_stderr_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _ConsoleHandler(logging.Handler):
    """Prints the bare message, above the progress bar if one is active."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        _stderr_console.print(record.getMessage(), style=_STYLE_BY_LEVEL.get(record.levelno))


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the messages of the `aln_jobs` logger, each once, and restore its configuration afterwards."""
    logger = logging.getLogger("aln_jobs")
    if any(isinstance(handler, _ConsoleHandler) for handler in logger.handlers):
        yield
        return
    handler = _ConsoleHandler()
    previous_level = logger.level
    previous_propagate = logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a library may have added a handler to the root logger
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate


@contextmanager
def show_progress(title: str, get_position: Callable[[], tuple[int, int]]) -> Iterator[None]:
    """On a terminal, show a progress bar.

    Args:
        title: The text before the bar.
        get_position: Returns the completed and total task counts. The bar is indeterminate while the total is 0.
    """
    if not _stderr_console.is_terminal:
        yield
        return
    is_finished = Event()
    columns = (TextColumn(title), BarColumn(), TimeElapsedColumn())
    with Progress(*columns, console=_stderr_console, transient=True) as progress:
        task_id = progress.add_task(title, total=None)

        def poll_position() -> None:
            while not is_finished.wait(_PROGRESS_POLL_SECONDS):
                completed_count, total_count = get_position()
                # Stay below 100%, at which rich would stop the elapsed time.
                progress.tasks[task_id].total = total_count + 0.1 if total_count else None
                progress.update(task_id, completed=completed_count)

        polling_thread = Thread(target=poll_position, daemon=True)
        polling_thread.start()
        try:
            yield
        finally:
            is_finished.set()
            polling_thread.join()


def print_table(rows: "pa.Table") -> None:
    """Print the first rows of an Arrow table to stdout."""
    table = Table(*(Column(Text(name), overflow="fold") for name in rows.column_names), box=box.SIMPLE_HEAD)
    for row in iterate_rows(rows.slice(0, _MAX_PRINTED_ROWS)):
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPED_OUTPUT_WIDTH)
    console.print(table)
    if rows.num_rows > _MAX_PRINTED_ROWS:
        console.print(f"The first {_MAX_PRINTED_ROWS} of {rows.num_rows:,} rows. For all, add --format csv.")


def print_records(records: list[dict[str, Any]]) -> None:
    """Print dictionaries with equal keys as a table, or nothing if there are none."""
    import pyarrow as pa

    if records:
        print_table(pa.Table.from_pylist(records))
