"""Atomic file operations: a reader sees a file or directory either complete or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

TEMPORARY_SUFFIX = ".draft"  # erasure deletes the leftovers of killed processes by this suffix


@contextmanager
def create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a new directory, and rename it to `path` if the block succeeds."""
    temporary_directory = path.with_name(f".{path.name}{TEMPORARY_SUFFIX}")
    shutil.rmtree(temporary_directory, ignore_errors=True)
    temporary_directory.mkdir(parents=True)
    try:
        yield temporary_directory / path.name
        for file_path in filter(Path.is_file, temporary_directory.rglob("*")):
            with file_path.open("rb") as file:
                os.fsync(file.fileno())
        (temporary_directory / path.name).replace(path)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Create or replace the file at `path`."""
    with create_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def delete_path(path: Path) -> None:
    """Delete a file or directory if it exists. A directory is renamed first, so it is never seen partly deleted."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(f".{uuid4().hex}{TEMPORARY_SUFFIX}")))
    else:
        path.unlink(missing_ok=True)
