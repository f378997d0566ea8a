"""Writes an audience diff as CSV files, so that a directory with `members.csv` always holds a complete export."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.delivery.csv_writer import write_csv
from aln_jobs.delivery.diff import AudienceDiff
from aln_schemas.errors import SettingsError

logger = logging.getLogger(__name__)

_MEMBERS_FILE = "members.csv"
_ADDED_FILE = "added.csv"
_REMOVED_FILE = "removed.csv"


class OutputDirectoryError(SettingsError):
    """An export would overwrite files in `output_directory` that are still needed."""

    def __init__(self, output_directory: Path, reason: str) -> None:
        super().__init__(f"--out={output_directory} {reason}. Choose another directory.", key="--out")
        self.output_directory = output_directory


@dataclass(frozen=True)
class FileDestination:
    """A destination that receives `members.csv`, `added.csv` and `removed.csv` in the output directory."""

    contact_format: ContactFormat | None = None
    min_member_count: int = 0

    @contextmanager
    def stage_diff(self, diff: AudienceDiff, output_directory: Path) -> Iterator[Callable[[], None]]:
        """Write the files to a temporary directory, and yield the function that moves them to `output_directory`."""
        # A rename is atomic only within one file system.
        parent_directory = output_directory if output_directory.is_dir() else output_directory.parent
        parent_directory.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".aln-export-", dir=parent_directory) as temporary_directory:
            staging_directory = Path(temporary_directory) / "files"
            staging_directory.mkdir()
            _write_rows(diff.members, staging_directory / _MEMBERS_FILE)
            _write_rows(diff.added, staging_directory / _ADDED_FILE)
            _write_rows(diff.removed, staging_directory / _REMOVED_FILE)
            yield lambda: _move_files(staging_directory, output_directory)


def validate_output_directory(
    output_directory: Path, export_key: tuple[str, str], previous_key: tuple[str, str] | None
) -> None:
    """Raise `OutputDirectoryError` if an export would overwrite a different export, or a file of the user's.

    Args:
        output_directory: The directory to write to.
        export_key: The campaign and the destination of this export.
        previous_key: Those of the last export to `output_directory`, or None if there was none.
    """
    if previous_key is None:
        file_names = [
            name for name in (_MEMBERS_FILE, _ADDED_FILE, _REMOVED_FILE) if (output_directory / name).is_file()
        ]
        if file_names == [_MEMBERS_FILE]:
            raise OutputDirectoryError(
                output_directory, f"contains a {_MEMBERS_FILE} that is not from an export, and would be overwritten"
            )
    elif previous_key != export_key and (output_directory / _MEMBERS_FILE).exists():
        campaign_name, destination_name = previous_key
        raise OutputDirectoryError(
            output_directory,
            f"contains the export of {campaign_name} to {destination_name}, whose removals would be lost",
        )


def _write_rows(rows: pa.Table, csv_path: Path) -> None:
    with csv_path.open("w", encoding="utf-8", newline="") as file:
        escaped_count = write_csv(rows, file)
        file.flush()
        os.fsync(file.fileno())
    if escaped_count:
        parquet_path = csv_path.with_suffix(".parquet")
        pq.write_table(rows, parquet_path)
        logger.info(
            f"{csv_path.name}: {escaped_count:,} ids would be evaluated as formulas, so they have a leading '. "
            f"{parquet_path.name} has the exact ids."
        )


def _move_files(staging_directory: Path, output_directory: Path) -> None:
    """Create `output_directory` atomically or, if it exists, delete `members.csv` first and replace it last."""
    if not output_directory.exists():
        staging_directory.rename(output_directory)
        return
    for staged_path in staging_directory.glob("*.csv"):
        if (previous_path := output_directory / staged_path.name).exists():
            previous_path.with_suffix(".parquet").unlink(missing_ok=True)
    (output_directory / _MEMBERS_FILE).unlink(missing_ok=True)
    for staged_path in sorted(staging_directory.iterdir(), key=lambda path: path.name == _MEMBERS_FILE):
        staged_path.replace(output_directory / staged_path.name)
