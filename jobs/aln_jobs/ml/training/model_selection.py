"""Selects the model that serves a date. There is one `ModelRecord` for each training day.

A `records` argument holds the usable records for the date, oldest first; see `filter_usable_records`.
"""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from statistics import mean, stdev

from aln_schemas.artifacts.model import LossComparison, ModelRecord
from aln_schemas.config.workspace import WorkspaceConfig
from aln_schemas.fingerprint import compute_fingerprint

_VERSION_HASH_LENGTH = 10
_MAX_LOSS_INCREASE = 0.02  # about 2% less probability on the users who converted
_LOSS_Z_SCORE = 3


def compute_config_hash(config: WorkspaceConfig, *, include_genres: bool = True) -> str:
    """Hash the settings under which a model stays valid."""
    training = config.training.model_dump(exclude={"every_days"})
    # An attribute that is removed from the config, or declared sensitive, must not remain in a model.
    attributes = [
        {name: sorted(source.attributes) for name, source in sources.items()}
        for sources in (config.items, config.users)
    ]
    genres = {name: list(source.genres) for name, source in config.items.items() if source.genres}
    if genres and include_genres:
        attributes.append(genres)
    return compute_fingerprint(
        training, config.graph_window_days, config.timezone, config.services, attributes, config.sensitive_attributes
    )


def get_period_start(day: date, every_days: int) -> date:
    """Return the first date of the training period that contains `day`. Seven-day periods start on Monday."""
    return day - timedelta((day.toordinal() - 1) % every_days)


def filter_usable_records(records: Iterable[ModelRecord], as_of: date, config_hash: str) -> list[ModelRecord]:
    """Return the records of the models that have `config_hash` and were trained on no data from `as_of` on."""
    return [record for record in records if record.training_day <= str(as_of) and record.config_hash == config_hash]


def has_model_since(records: Iterable[ModelRecord], day: date) -> bool:
    """Return whether a model's training day is `day` or later."""
    return any(record.training_day >= str(day) for record in records)


def find_parent_record(records: Sequence[ModelRecord], as_of: date) -> ModelRecord | None:
    """Return the model from which a model of `as_of` is warm-started."""
    return next((record for record in reversed(records) if record.training_day < str(as_of)), None)


def find_reusable_model(
    records: Sequence[ModelRecord], as_of: date, every_days: int, *, has_grace_period: bool
) -> ModelRecord | None:
    """Return the model of an earlier date that still serves `as_of`, or None if `as_of` is a training day.

    The first run of a period trains. With `has_grace_period`, a model of the previous period still serves.
    """
    if not records or records[-1].training_day == str(as_of):
        return None
    earliest_day = get_period_start(as_of, every_days) - timedelta(every_days if has_grace_period else 0)
    return records[-1] if records[-1].training_day >= str(earliest_day) else None


def select_model(
    records: Sequence[ModelRecord], as_of: date, snapshot_name: str, config_hash: str, *, allow_stale_snapshot: bool
) -> ModelRecord:
    """Return the model of the training day `as_of`. If it has yet to be trained, its `scorers` are empty.

    With `allow_stale_snapshot`, an existing model of `as_of` stays even if it was not trained on `snapshot_name`.
    """
    day = str(as_of)
    existing_model = next((record for record in records if record.training_day == day), None)
    if existing_model and (
        allow_stale_snapshot
        or existing_model.is_pinned
        or snapshot_name in (existing_model.snapshot, existing_model.rejected_snapshot)
    ):
        return existing_model
    parent = find_parent_record(records, as_of)
    parent_version = parent.version if parent else None
    version = f"{day}-{compute_fingerprint(snapshot_name, config_hash, parent_version)[:_VERSION_HASH_LENGTH]}"
    return ModelRecord(day, version, config_hash, snapshot_name, parent_version, scorers=[])


def is_worse_than_parent(comparison: LossComparison) -> bool:
    """Return whether a model's paired validation loss exceeds its parent's by a significant margin."""
    increases = [
        model_loss - parent_loss
        for model_loss, parent_loss in zip(comparison.model_losses, comparison.parent_losses, strict=True)
    ]
    return mean(increases) > _MAX_LOSS_INCREASE + _LOSS_Z_SCORE * stdev(increases) / len(increases) ** 0.5
