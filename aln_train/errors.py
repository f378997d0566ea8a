"""Errors that the CLI reports as a message without a traceback."""

from datetime import date
from pathlib import Path

from aln_schemas.artifacts.version import FORMAT_VERSION


class TrainingError(Exception):
    """The base class of the trainer's expected failures."""


class FormatVersionError(TrainingError):
    """A snapshot or a weights file has an unsupported format version."""

    def __init__(self, path: Path, actual_version: object) -> None:
        super().__init__(f"{path} has format version {actual_version}; this trainer reads {FORMAT_VERSION}.")
        self.actual_version = actual_version


class CorruptSnapshotError(TrainingError):
    """A snapshot's files do not match its manifest."""

    def __init__(self, directory: Path, reason: str) -> None:
        super().__init__(f"{directory} does not match its manifest: {reason}. Delete it and run again.")
        self.directory = directory


class DivergenceError(TrainingError):
    """A loss or an embedding is NaN or infinite."""

    def __init__(self, quantity: str) -> None:
        super().__init__(f"{quantity} is not finite. Lower training.learning_rate in aln.yaml.")


class MemoryBudgetError(TrainingError):
    """The nodes and one shard of users exceed the memory budget."""


class FutureModelError(TrainingError):
    """A model was trained on events that are later than the snapshot that it is applied to."""

    def __init__(self, role: str, model_as_of: date, snapshot_as_of: date) -> None:
        super().__init__(f"The {role} is as of {model_as_of}, which is after the snapshot's date, {snapshot_as_of}.")
        self.model_as_of = model_as_of
        self.snapshot_as_of = snapshot_as_of


class SnapshotMismatchError(TrainingError):
    """The output directory already contains a model of another snapshot."""

    def __init__(self, directory: Path, actual_snapshot: str, expected_snapshot: str) -> None:
        super().__init__(
            f"{directory} contains a model of snapshot {actual_snapshot}, not of {expected_snapshot}. "
            "Train into a new directory."
        )
        self.actual_snapshot = actual_snapshot


class InvalidSplitError(TrainingError):
    """A split of a link prediction dataset is missing or malformed."""

    def __init__(self, directory: Path, split: str, reason: str) -> None:
        super().__init__(f"{directory / split}: {reason}")
        self.split = split
