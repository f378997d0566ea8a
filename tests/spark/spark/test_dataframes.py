from pyspark.sql import functions as F

from aln_jobs.spark.dataframes import anti_join, build_filter, create_dataframe, map_values, semi_join
from aln_schemas.tables.filters import RowFilter


def test_filter_values_stay_literals(spark):
    names = ["it's", "' OR true --", "back\\", "${spark.app.name}", 'a"b%_', None]
    rows = create_dataframe(spark, [{"name": name} for name in names], "name string")
    for name in names:
        assert [row.name for row in rows.where(build_filter(RowFilter({"name": [name]}))).collect()] == [name]


def test_joins_treat_nulls_as_equal(spark):
    rows = create_dataframe(spark, [{"key": "a"}, {"key": None}], "key string")
    others = create_dataframe(spark, [{"key": None}], "key string")
    assert [row.key for row in semi_join(rows, others, ["key"]).collect()] == [None]
    assert [row.key for row in anti_join(rows, others, ["key"]).collect()] == ["a"]


def test_map_values_returns_null_for_missing_key(spark):
    values = spark.range(4).select(map_values({0: "a", 2: "c"}, "string", F.col("id").cast("int")))
    assert [value for (value,) in values.collect()] == ["a", None, "c", None]
