from datetime import date

import pytest
from pyspark.sql import functions as F

from aln_jobs.spark.dataframes import create_dataframe
from aln_jobs.storage import spark_tables as spark_tables_module
from aln_jobs.storage.spark_tables import SparkTableStore
from aln_jobs.storage.validation import TableValidationError
from aln_schemas.errors import RunError
from aln_schemas.tables import AUDIENCES, ENTITIES
from aln_schemas.tables.filters import RowFilter
from aln_schemas.tables.writes import Append, ReplaceWhere, TableWrite
from tests.support.tables import create_audience_row, create_table_store


@pytest.fixture
def tables(tmp_path):
    return create_table_store(tmp_path / "{old} 100% é `lake`")


@pytest.fixture
def spark_tables(spark, tables, monkeypatch):
    """Uses delta-spark for every table that has rows."""
    monkeypatch.setattr(spark_tables_module, "MAX_TINY_TABLE_ROWS", 0)
    return SparkTableStore(spark, tables)


@pytest.fixture
def create_write(spark):
    def create_table_write(table, rows, *arguments, **options):
        schema = ", ".join(f"`{column.name}` {column.type}" for column in table.columns)
        return TableWrite(table, create_dataframe(spark, rows, schema).coalesce(1), *arguments, **options)

    return create_table_write


def read_user_ids(tables):
    return sorted(row["user_id"] for row in tables.read_rows(AUDIENCES))


@pytest.mark.parametrize("max_driver_rows", [0, 10], ids=["spark", "pandas"])
def test_invalid_write_commits_nothing(max_driver_rows, tables, spark_tables, create_write, monkeypatch):
    monkeypatch.setattr(spark_tables_module, "MAX_DRIVER_VALIDATION_ROWS", max_driver_rows)
    valid_write = create_write(ENTITIES, [{"entity": 1, "type": "user", "service": "", "key": "secret"}])
    overrides = [{}, {"rank": 0}, {"user_id": None}, {"user_id": "b", "score": float("inf")}]
    rows = [create_audience_row(**values) for values in overrides]

    with pytest.raises(TableValidationError) as error_info:
        spark_tables.commit_writes(valid_write, create_write(AUDIENCES, rows, expected_row_count=5))

    assert {(failure.expectation, failure.columns, failure.count) for failure in error_info.value.failures} == {
        ("expect_column_values_to_be_between", ("rank",), 1),
        ("expect_column_values_to_be_between", ("score",), 1),
        ("expect_column_values_to_not_be_null", ("user_id",), 1),
        ("expect_compound_columns_to_be_unique", ("campaign", "as_of", "user_id"), 2),
        ("expect_table_row_count_to_be_between", (), 4),
    }
    assert "secret" not in str(error_info.value)
    assert not list(tables.objects.local_root.rglob("*.parquet"))
    with pytest.raises(TableValidationError):
        spark_tables.commit_writes(create_write(AUDIENCES, [create_audience_row(score=float("nan"))]))


def test_duplicate_entity_id_is_rejected(spark_tables, create_write):
    rows = [{"entity": 1, "type": "user", "service": "", "key": key} for key in "ab"]
    with pytest.raises(TableValidationError) as error_info:
        spark_tables.commit_writes(create_write(ENTITIES, rows))
    assert [failure.columns for failure in error_info.value.failures] == [("entity",)]


@pytest.mark.parametrize(("max_tiny_rows", "engine"), [(0, "Apache-Spark"), (10, "delta-rs")])
def test_replace_where_changes_only_matching_rows(
    max_tiny_rows, engine, tables, spark_tables, create_write, monkeypatch
):
    monkeypatch.setattr(spark_tables_module, "MAX_TINY_TABLE_ROWS", max_tiny_rows)
    names = ["it's", "' OR true --", "back\\", "é", "zed"]
    days = [date(2026, 3, 1), date(2026, 3, 2)]
    rows = {(name, day): create_audience_row(campaign=name, as_of=day) for name in names for day in days}
    spark_tables.commit_writes(create_write(AUDIENCES, rows.values()))
    first_version = spark_tables.read_table(AUDIENCES)
    new_rows = [rows[name, days[0]] for name in names[:-1]]
    for row in new_rows:
        row["rank"] = 2
    row_filter = RowFilter({"campaign": [*names[:-1], *map(str, range(3000))], "as_of": days[:1]}, {"campaign": []})

    spark_tables.commit_writes(create_write(AUDIENCES, new_rows, ReplaceWhere(row_filter)))

    spark_rows = [row.asDict() for row in spark_tables.read_table(AUDIENCES).collect()]
    for stored_rows in (spark_rows, tables.read_rows(AUDIENCES)):
        assert len(stored_rows) == len(rows)
        assert {(row["campaign"], row["as_of"]): row for row in stored_rows} == rows
    for name in names:
        assert spark_tables.read_table(AUDIENCES, RowFilter({"campaign": [name]})).count() == 2
    assert {row["rank"] for row in first_version.collect()} == {1}
    assert next(tables.open_table(AUDIENCES).history(1))["engineInfo"].startswith(engine)


def test_empty_append_keeps_table_version(tables, spark_tables, create_write):
    versions = tables.get_table_versions(AUDIENCES)
    spark_tables.commit_writes(create_write(AUDIENCES, [], Append()))
    assert tables.get_table_versions(AUDIENCES) == versions


def test_delete_rewrites_only_matching_files_and_logs_no_user_id(spark, tables, spark_tables, create_write):
    for suffixes in ("ab", "cd", "e"):
        rows = [create_audience_row(user_id=f"secret-{suffix}") for suffix in suffixes]
        spark_tables.commit_writes(create_write(AUDIENCES, rows, Append()))
    files_before = set(tables.open_table(AUDIENCES).file_uris())
    keys = create_dataframe(spark, [{"user_id": f"secret-{suffix}"} for suffix in "aez"], "user_id string")

    spark_tables.delete_rows(AUDIENCES, keys)

    assert read_user_ids(tables) == ["secret-b", "secret-c", "secret-d"]
    files_after = set(tables.open_table(AUDIENCES).file_uris())
    assert not list(tables.objects.local_root.rglob(".*.crc"))
    assert (len(files_after), len(files_after & files_before)) == (2, 1)
    assert not any(b"secret" in path.read_bytes() for path in tables.objects.local_root.glob("*/_delta_log/*.*"))


@pytest.mark.parametrize("operation", ["overwrite", "delete"])
def test_concurrent_optimize_never_restores_deleted_rows(operation, spark, tables, spark_tables, create_write):
    for user_id in "ab":
        tables.commit_unvalidated(TableWrite(AUDIENCES, [create_audience_row(user_id=user_id)], Append()))
    table_uri = tables.get_uri(AUDIENCES)

    @F.udf("string", useArrow=False)
    def optimize_table(user_id):
        """Runs in a task, so between the transaction's snapshot and its commit."""
        from deltalake import DeltaTable

        DeltaTable(table_uri).optimize.compact()
        return user_id

    def delete_user(transform_id):
        if operation == "overwrite":
            rows = create_write(AUDIENCES, [create_audience_row(user_id="b")]).rows
            spark_tables._commit_write(TableWrite(AUDIENCES, rows.withColumn("user_id", transform_id("user_id"))))
        else:
            keys = create_dataframe(spark, [{"user_id": "a"}], "user_id string")
            spark_tables.delete_rows(AUDIENCES, keys.select(transform_id("user_id").alias("user_id")))

    with pytest.raises(Exception, match="DELTA_CONCURRENT"):
        delete_user(optimize_table)
    assert read_user_ids(tables) == ["a", "b"]
    delete_user(F.col)
    assert read_user_ids(tables) == ["b"]


def test_table_with_deletion_vectors_is_rejected(tables, spark_tables):
    tables.open_table(AUDIENCES).alter.set_table_properties({"delta.enableDeletionVectors": "true"})
    with pytest.raises(RunError, match="deletion vectors"):
        spark_tables.read_table(AUDIENCES)
