from aln_jobs.onboarding.id_overlaps import IdOverlap, compute_id_overlaps
from aln_jobs.spark.dataframes import create_dataframe


def test_counts_distinct_common_ids_per_namespace(spark):
    rows = [
        ("users", "events.shop", "1"),
        ("users", "events.shop", "1"),
        ("users", "events.shop", "2"),
        ("users", "users.members", "1"),
        ("shop items", "events.shop", "1"),
        ("shop items", "items.products", "2"),
        ("books items", "events.books", "1"),
    ]
    records = [dict(zip(("namespace", "source_key", "id"), row, strict=True)) for row in rows]
    source_ids = create_dataframe(spark, records, "namespace string, source_key string, id string")
    assert compute_id_overlaps(source_ids) == [
        IdOverlap("events.shop", "shop items", 1, {"items.products": 0}),
        IdOverlap("events.shop", "users", 2, {"users.members": 1}),
    ]
