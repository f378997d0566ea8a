"""Plain Spark jobs to compare the pipeline with. They run in the workspace directory, with its Spark configuration."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

from aln_jobs.spark.session import get_spark_session


def aggregate_events(spark: SparkSession) -> None:
    """Read the synthetic logs, deduplicate and group them, and write one Delta table."""
    shop = spark.read.csv("raw/shop", header=True).selectExpr("customer_id", "sku", "event", "timestamp(at) at")
    travel = spark.read.schema("member struct<id string>, hotel_id string, event string, ts long").json("raw/travel")
    travel = travel.selectExpr("member.id", "hotel_id", "event", "timestamp_millis(ts)")
    books = spark.read.parquet("raw/books").selectExpr("reader", "title", "action", "timestamp(time)")
    events = shop.union(travel).union(books).distinct().selectExpr("customer_id", "sku", "event", "date(at) day")
    events.groupBy(events.columns).count().write.format("delta").save(str(Path("baseline").resolve()))


def count_audience_rows(spark: SparkSession) -> None:
    """Count the rows of one Delta table: the minimum cost of starting Spark."""
    spark.read.format("delta").load(str(Path("lake/audiences").resolve())).count()


if __name__ == "__main__":
    run_job = {"aggregate": aggregate_events, "count": count_audience_rows}[sys.argv[1]]
    run_job(get_spark_session("UTC", Path("logs/baseline.log")))
