"""Reads the first rows of a raw file by column, without a JVM."""

from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from aln_jobs.ingestion.files.columns import ARRAY_STEP, build_type_tree, list_leaf_columns
from aln_jobs.ingestion.files.discovery import RawFile
from aln_jobs.ingestion.files.layout import infer_header, read_schema
from aln_jobs.ingestion.files.text import read_csv_rows, read_json_records

type ColumnSample = dict[str, list[Any]]


def read_sample(file: RawFile, row_count: int) -> ColumnSample:
    """Return the non-blank values in the first `row_count` rows, keyed by column path such as `items[].sku`."""
    sample: ColumnSample
    if file.format == "csv":
        separator, leading_rows = infer_header(file)
        header = leading_rows[-1] if leading_rows else []
        data_rows = islice(read_csv_rows(file, separator), len(leading_rows), len(leading_rows) + row_count)
        sample = {name: [] for name in header if name}
        rows = [{name: cell.strip() for name, cell in zip(header, row, strict=False)} for row in data_rows]
    elif file.format == "json":
        sample = {}
        rows = list(read_json_records(file, row_count))
    else:
        sample = {name: [] for name in list_leaf_columns(build_type_tree(read_schema(file)))}
        if file.format == "delta":
            batches = DeltaTable(file.location).scan()
        else:
            batches = pq.ParquetFile(file.path).iter_batches(row_count)
        rows = next((pa.record_batch(batch).slice(0, row_count).to_pylist() for batch in batches), [])
    for row in rows:
        _add_leaf_values(row, "", sample)
    return sample


def _add_leaf_values(value: Any, path: str, sample: ColumnSample) -> None:
    if isinstance(value, dict):
        for key, child in value.items():
            _add_leaf_values(child, f"{path}.{key}".lstrip("."), sample)
    elif isinstance(value, list):
        for element in value:
            _add_leaf_values(element, path + ARRAY_STEP if isinstance(element, dict) else path, sample)
    elif path and value not in (None, ""):
        sample.setdefault(path, []).append(value)
