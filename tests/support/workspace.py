"""Drives a workspace as a user does. Imports are local, because the trainer's tests also run without Spark."""

import io
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import pytest


@dataclass
class CommandResult:
    exit_code: int
    stdout: str
    stderr: str
    error: BaseException | None


@dataclass
class WorkspaceClient:
    """Runs `aln` in this process, so that all commands share one Spark session."""

    root: Path

    def write_file(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def run_command(self, *arguments, exit_code=0):
        from aln_jobs.cli.main import main

        with (
            patch("sys.argv", ["aln", "--workspace", str(self.root), *map(str, arguments)]),
            patch.dict("os.environ", CUDA_VISIBLE_DEVICES=""),  # audiences are reproducible only on the CPU
            redirect_stdout(io.StringIO()) as stdout,
            redirect_stderr(io.StringIO()) as stderr,
            pytest.raises(SystemExit) as exit_info,
        ):
            main()
        assert (exit_info.value.code or 0) == exit_code, stderr.getvalue()
        error = exit_info.value.__context__ if exit_code else None
        return CommandResult(exit_code, stdout.getvalue(), stderr.getvalue(), error)

    def run_query(self, sql):
        rows = json.loads(self.run_command("sql", "--private", "--format=json", sql).stdout)
        return [tuple(row.values()) for row in rows]

    def get_modification_times(self):
        """Map each file of the lake's tables and artifacts to its modification time."""
        paths = (path for path in (self.root / "lake").rglob("*") if not {"locks", "ledger"} & set(path.parts))
        return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}

    def copy_to(self, directory, *, with_lake=True):
        ignore = None if with_lake else shutil.ignore_patterns("lake")
        return WorkspaceClient(shutil.copytree(self.root, directory, ignore=ignore))

    def create_context(self, started_at=None):
        from aln_jobs.pipeline.context import create_context
        from aln_schemas.config.workspace import Workspace

        return create_context(Workspace.open(self.root), started_at or datetime.now(UTC))

    def create_parameters(self, as_of, started_at=None, **options):
        """Unlike the commands, this accepts any `as_of`."""
        from aln_jobs.pipeline.context import RunParameters

        return RunParameters(as_of, started_at or datetime.now(UTC), **options)
