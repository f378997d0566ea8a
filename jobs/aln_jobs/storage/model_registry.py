"""Stores one `ModelRecord` for each training day."""

from dataclasses import dataclass, replace
from datetime import date

from aln_jobs.storage.artifacts import ArtifactStore
from aln_jobs.storage.state import StateStore
from aln_schemas.artifacts.model import ModelRecord

_GROUP = "models"


@dataclass(frozen=True)
class ModelRegistry:
    """The records in the state entries `models/<day>`."""

    state: StateStore
    artifacts: ArtifactStore

    def list_records(self) -> list[ModelRecord]:
        """Return all records, oldest first."""
        return [ModelRecord.from_dict(entry) for _, entry in sorted(self.state.list_entries(_GROUP).items())]

    def has_artifact(self, record: ModelRecord) -> bool:
        """Return whether the record's model directory still exists."""
        return self.artifacts.has_artifact("models", record.version)

    def put_record(self, record: ModelRecord) -> None:
        """Create or replace the record of `record.training_day`."""
        self.state.put_entry(f"{_GROUP}/{record.training_day}", record.to_dict())

    def delete_record(self, day: date | str) -> None:
        """Delete the record of `day`, if any. The model's artifact remains."""
        self.state.delete_entry(f"{_GROUP}/{day}")

    def pin_models(self) -> None:
        """Pin each model to its day, so that an erasure, which changes the snapshots, causes no retraining."""
        for record in self.list_records():
            self.put_record(replace(record, is_pinned=True))
