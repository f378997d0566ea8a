"""Empty lakes and valid rows for the storage tests."""

from datetime import UTC, date, datetime

from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.tables import TableStore
from aln_jobs.storage.validation import TableValidator
from aln_schemas.tables import AUDIENCES, ENTITIES


def create_table_store(location):
    objects = ObjectStore(location)
    tables = TableStore(objects, TableValidator(objects, datetime.now(UTC)))
    for table in (AUDIENCES, ENTITIES):
        tables.update_schema(table)
    return tables


def create_audience_row(**overrides):
    row = {"campaign": "c", "as_of": date(2026, 3, 1), "user_id": "secret", "rank": 1, "score": 0.5, "holdout": False}
    return row | {"model_version": "m"} | overrides
