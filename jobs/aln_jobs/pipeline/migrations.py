"""Brings a new lake, or one that an earlier release wrote, up to date with this release.

New tables and columns follow from their declarations. Any other change is a function in `DATA_MIGRATIONS`.
"""

import json
from collections.abc import Callable
from dataclasses import replace

from aln_jobs.ml.training.model_selection import compute_config_hash
from aln_jobs.pipeline.context import PipelineContext
from aln_jobs.pipeline.loading import find_load_plans
from aln_schemas.artifacts.model import WEIGHTS_METADATA_FILE
from aln_schemas.artifacts.weights import PKGE_WEIGHTS, PKGEMetadata
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import TABLES

_SCOPE = "migrations"


def _add_genres_to_config_hash(context: PipelineContext) -> None:
    """Keep valid each model whose hash predates the inclusion of `genres`, unless its genres have changed."""
    config = context.config
    previous_hash = compute_config_hash(config, include_genres=False)
    records = [record for record in context.models.list_records() if record.config_hash == previous_hash]
    if not records or any(load_plan.remapped_files for load_plan in find_load_plans(context, ["items"])):
        return
    attribute_names = {name for service in config.services for name in config.get_item_attributes(service)}
    for record in records:
        prefix = context.artifacts.get_prefix("models", record.version)
        if metadata_json := context.objects.read_bytes(f"{prefix}/{WEIGHTS_METADATA_FILE}"):
            metadata = PKGEMetadata.from_dict(json.loads(metadata_json)[PKGE_WEIGHTS.name])
            relations = (relation.split(":", 1) for relation in metadata.relations)
            if all(name in attribute_names for kind, name in relations if kind == "attribute"):
                context.models.put_record(replace(record, config_hash=compute_config_hash(config)))


# In order. The names are stored. Each must be idempotent, since it runs again if it is interrupted.
DATA_MIGRATIONS: dict[str, Callable[[PipelineContext], None]] = {"genres_in_config_hash": _add_genres_to_config_hash}


def needs_migration(context: PipelineContext) -> bool:
    """Return whether this release has yet to migrate the lake."""
    return not context.checkpoints.is_up_to_date(
        _SCOPE, _get_schema_checkpoint() | dict.fromkeys(DATA_MIGRATIONS, True)
    )


def migrate_lake(context: PipelineContext) -> None:
    """Add missing tables and columns, and run the pending data migrations. The caller must hold the write lock."""
    schema_checkpoint = _get_schema_checkpoint()
    if not (
        context.checkpoints.is_up_to_date(_SCOPE, schema_checkpoint) and all(map(context.tables.has_table, TABLES))
    ):
        context.tables.validate_formats()
        with context.checkpoints.track_update(_SCOPE, schema_checkpoint):
            for table in TABLES:
                context.tables.update_schema(table)
    for name, migrate_data in DATA_MIGRATIONS.items():
        if not context.checkpoints.is_up_to_date(_SCOPE, {name: True}):
            with context.checkpoints.track_update(_SCOPE, {name: True}):
                migrate_data(context)


def _get_schema_checkpoint() -> dict[str, str]:
    return {"schemas": compute_fingerprint({table.name: table.column_names for table in TABLES})}
