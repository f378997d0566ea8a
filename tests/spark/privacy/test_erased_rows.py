import pytest
from pyspark.sql import functions as F

from aln_jobs.ingestion.parsing.erasure_filter import ErasureFilter
from aln_jobs.privacy.erased_rows import ErasedRowFinder
from aln_jobs.spark.dataframes import create_dataframe
from aln_schemas.tables import CONSENTS


@pytest.mark.parametrize(
    ("hash_kind", "hash_parts", "expected_source"),
    [("user", ["101"], "newsletter"), ("alias", ["travel", False, "101"], "trips")],
    ids=["user_id", "local_id"],
)
def test_consent_key_matches_in_namespace_of_its_source(hash_kind, hash_parts, expected_source, spark):
    erased_hash = ErasureFilter(salt="salt").compute_hash(hash_kind, *map(F.lit, hash_parts))
    erasure_filter = ErasureFilter(spark.range(1).select(erased_hash.alias("hash")), "salt", ["travel"])
    finder = ErasedRowFinder(erasure_filter, create_dataframe(spark, [], "entity long"), {"opt_outs.trips": "travel"})
    rows = [{"section": "opt_outs", "source": source, "key": "101"} for source in ("newsletter", "trips")]
    consents = create_dataframe(spark, rows, "section string, source string, key string")

    erased_keys = finder.select_erased_keys(CONSENTS, consents)

    assert [row.source for row in erased_keys.collect()] == [expected_source]
