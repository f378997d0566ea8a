"""The jars and options of Spark's JVM, shared by `aln` and the DAGs."""

_DELTA_PACKAGES = ("io.delta:delta-spark_4.3_2.13:4.5.0", "io.delta:delta-storage:4.5.0")
_S3_PACKAGES = (
    "org.apache.hadoop:hadoop-aws:3.5.0",  # must match the Hadoop version in pyspark
    "software.amazon.awssdk:bundle:2.35.4",
    "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.3.1",
)
# Delta needs these only for catalog-managed tables.
EXCLUDED_PACKAGES = (
    "io.delta:delta-kernel-api",
    "io.delta:delta-kernel-defaults",
    "io.delta:delta-kernel-unitycatalog",
    "io.unitycatalog:unitycatalog-client",
    "io.unitycatalog:unitycatalog-hadoop",
)
JAVA_OPTIONS = " ".join(
    (
        "-XX:+UseParallelGC -XX:+UseTransparentHugePages",
        "-Duser.language=en",  # in the Turkish locale, the lower case of I is not i
        # Spark generates many methods, and long ones for parsing, which the JVM would otherwise leave interpreted.
        "-XX:-DontCompileHugeMethods -XX:ReservedCodeCacheSize=512m -XX:MetaspaceSize=512m",
        # Reserve the optimizing compiler for per-row code; compiling Spark's planner costs more than it saves.
        "-XX:Tier4InvocationThreshold=60000 -XX:Tier4CompileThreshold=150000 -XX:Tier4BackEdgeThreshold=300000",
    )
)


def list_spark_packages(*, with_s3: bool) -> tuple[str, ...]:
    """Return the Maven coordinates of the jars that Spark needs."""
    return _DELTA_PACKAGES + _S3_PACKAGES if with_s3 else _DELTA_PACKAGES
