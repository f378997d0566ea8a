"""Spark's configuration."""

import os

from pyspark import SparkConf, SparkContext

from aln_jobs.spark.dependencies import JAVA_OPTIONS
from aln_jobs.spark.install import fetch_spark_jars

MAX_OPEN_FILES = 24  # per writing task; with more partitions it sorts its rows first
DELTA_EXTENSION = "io.delta.sql.DeltaSparkSessionExtension"
_CLUSTER_SHUFFLE_PARTITIONS = 1000

# These take effect only when the SparkContext starts.
CONTEXT_CONFIG = {
    "spark.app.name": "aln",
    "spark.sql.extensions": DELTA_EXTENSION,
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # it costs several JVM calls per column expression
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.maxPlanStringLength": "10000",
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    "spark.kryo.referenceTracking": "false",  # it clears a hash table after every row
}
SESSION_CONFIG = {
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.merge.repartitionBeforeWrite.enabled": "false",  # it would write each partition in one task
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.sources.partitionOverwriteMode": "static",
    "spark.sql.codegen.aggregate.map.twolevel.enabled": "false",  # its first level is too small for users and edges
    "spark.sql.icu.caseMappings.enabled": "false",  # the first `lower` would spend seconds loading Unicode tables
    "spark.sql.csv.parser.columnPruning.enabled": "false",  # pruning hides rows with too many cells
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.variable.substitute": "false",  # `${x}` in a name or in a source's SQL stays text
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": "32m",
    "spark.sql.constraintPropagation.enabled": "false",  # it fails on a union with checkpointed rows
    "spark.sql.ui.explainMode": "simple",  # Spark formats every query plan, even with the UI disabled
    "spark.sql.maxConcurrentOutputFileWriters": str(MAX_OPEN_FILES),
    "spark.sql.files.maxRecordsPerFile": "10000000",  # S3 copies at most 5 GB per request
    "spark.sql.optimizer.windowGroupLimitThreshold": "-1",  # it adds a sort before the shuffle, and drops few rows
    "parquet.block.row.count.limit": "50000",  # a point lookup reads one row group
    "parquet.size.statistics.enabled": "false",
}


def build_parallelism_config(context: SparkContext) -> dict[str, str]:
    """Size shuffles by the core count. A cluster's executors start later, so it relies on adaptive coalescing."""
    if not str(context.master).startswith("local"):
        return {"spark.sql.shuffle.partitions": str(_CLUSTER_SHUFFLE_PARTITIONS)}
    core_count = context.defaultParallelism
    return {
        "spark.sql.shuffle.partitions": str(8 * core_count),
        # The default starts one task per file to read its size.
        "spark.sql.sources.parallelPartitionDiscovery.parallelism": str(core_count),
        "spark.databricks.delta.snapshotPartitions": str(max(1, core_count // 4)),
    }


def build_s3_config() -> dict[str, str]:
    """Pass on the region and endpoint. Spark reads the AWS_* credentials by itself."""
    options = {}
    if region := os.environ.get("AWS_REGION"):
        options["endpoint.region"] = region
    if endpoint := os.environ.get("AWS_ENDPOINT_URL"):
        options |= {"endpoint": endpoint, "path.style.access": "true"}
    return {f"spark.hadoop.fs.s3a.{name}": value for name, value in options.items()}


def build_spark_submit_config() -> dict[str, str]:
    """Under spark-submit with a local master, bind the driver to loopback."""
    SparkContext._ensure_initialized()
    return {"spark.driver.host": "127.0.0.1"} if SparkConf().get("spark.master", "local").startswith("local") else {}


def build_local_config(*, with_s3: bool) -> dict[str, str]:
    """Configure a JVM that this process starts. It gets a quarter of the machine's memory by default."""
    memory_mib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**20
    return {
        "spark.master": "local[*]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", f"{max(1024, memory_mib // 4)}m"),
        "spark.driver.extraClassPath": os.pathsep.join(map(str, fetch_spark_jars(with_s3=with_s3))),
        "spark.driver.extraJavaOptions": JAVA_OPTIONS,
    }
