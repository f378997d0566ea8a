import pyarrow as pa
from pyspark.sql import functions as F
from pyspark.sql.types import StringType

from aln_jobs.ingestion.parsing.raw_rows import Cell
from aln_jobs.ingestion.parsing.values import parse_number, parse_timestamp


def evaluate_column(spark, texts, column):
    rows = spark.createDataFrame(pa.table({"text": list(texts)}))
    return dict(map(tuple, rows.select("text", column).collect()))


def test_parse_timestamp(spark):
    expected = {
        "2026-03-01T09:05:00.000Z": "2026-03-01 09:05:00",
        "2026-03-01 09:05:00 UTC": "2026-03-01 09:05:00",
        "2026/3/1 9:05": "2026-03-01 09:05:00",
        "1 Mar 2026 09:05": "2026-03-01 09:05:00",
        "March 1, 2026 9:05 AM": "2026-03-01 09:05:00",
        "20260301090500": "2026-03-01 09:05:00",
        "46082.378472": "2026-03-01 09:05:00",
        **dict.fromkeys(["20260301", "01-Mar-26", "1.3.2026"], "2026-03-01 00:00:00"),
        **dict.fromkeys(["10:00:00", "202603", "2026-02-30", "2026-03", "soon", "0"], None),
    }
    candidates = parse_timestamp(Cell(F.col("text"), StringType()))
    assert evaluate_column(spark, expected, candidates.unambiguous.cast("string")) == expected


def test_parse_number(spark):
    expected = {
        "4": 4,
        "-4.5": -4.5,
        "1,234,567": 1234567,
        "(4.50)": -4.5,
        "0.125": 0.125,
        "1e3": 1000,
        "4 kg": None,
        "4d": None,
    }
    candidates = parse_number(Cell(F.col("text"), StringType()))
    assert evaluate_column(spark, expected, F.coalesce(candidates.unambiguous, candidates.first)) == expected
