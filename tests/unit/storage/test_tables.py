from dataclasses import replace
from datetime import date

import pyarrow as pa
import pytest

from aln_jobs.storage.validation import TableValidationError
from aln_schemas.tables import AUDIENCES, RUNS
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.table import Column
from aln_schemas.tables.writes import ReplaceWhere, TableWrite
from tests.support.tables import create_audience_row, create_table_store


@pytest.fixture
def tables(tmp_path):
    return create_table_store(tmp_path)


def test_writes_are_validated_and_replace_only_matching_rows(tables, tmp_path):
    names = ["it's", "' OR true --", "back\\", "other"]
    for name in names * 2:
        mode = ReplaceWhere(RowFilter({"campaign": [name], "as_of": [date(2026, 3, 1)]}))
        tables.commit_writes(TableWrite(AUDIENCES, [create_audience_row(campaign=name)], mode))
    with pytest.raises(TableValidationError):
        tables.commit_writes(TableWrite(AUDIENCES, [create_audience_row(rank=0)]))
    assert sorted(row["campaign"] for row in tables.read_rows(AUDIENCES)) == sorted(names)
    assert not any("secret" in path.read_text() for path in tmp_path.glob("audiences/_delta_log/*.json"))


@pytest.mark.parametrize("convert_rows", [list, pa.Table.from_pylist])
def test_unknown_column_is_rejected(convert_rows, tables):
    with pytest.raises(ValueError, match="scroe"):
        tables.commit_writes(TableWrite(AUDIENCES, convert_rows([create_audience_row(scroe=0.5)])))
    assert tables.is_empty(AUDIENCES)


def test_new_column_reads_as_null_before_and_after_schema_update(tables):
    tables.commit_writes(TableWrite(AUDIENCES, [create_audience_row()]))
    extended_table = replace(AUDIENCES, columns=(*AUDIENCES.columns, Column("tier", "long", "", is_required=False)))
    for _ in range(2):
        assert tables.read_rows(extended_table) == [create_audience_row(tier=None)]
        assert tables.open_dataset(extended_table, ["tier"]).to_table().to_pylist() == [{"tier": None}]
        tables.update_schema(extended_table)
    tables.commit_writes(TableWrite(extended_table, [create_audience_row(tier=2)]))
    assert tables.read_rows(extended_table) == [create_audience_row(tier=2)]


def test_missing_table_reads_as_empty(tables):
    assert tables.read_rows(RUNS) == [] and tables.is_empty(RUNS)
    assert tables.open_dataset(RUNS, ["stage"]).to_table().to_pydict() == {"stage": []}
