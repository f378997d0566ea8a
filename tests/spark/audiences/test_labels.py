from aln_jobs.audiences.labels import resolve_label_priority
from aln_schemas.tables.audiences import PAST_CUSTOMER, SEED


def test_highest_priority_reason_and_seed_amounts(spark):
    labels = spark.createDataFrame(
        [
            (0, SEED, 1, 2.5, 1, None),
            (0, SEED, 1, 1.0, 2, None),
            (0, PAST_CUSTOMER, 1, 100.0, 9, None),
            (0, "staff", 2, None, None, None),
            (0, PAST_CUSTOMER, 2, 4.0, 1, None),
            (1, SEED, 2, None, None, 3.0),
            (1, SEED, 2, None, None, 7.0),
        ],
        "campaign_index int, reason string, entity long, spend double, events long, value double",
    )

    rows = resolve_label_priority(labels, [SEED, PAST_CUSTOMER, "staff"]).collect()

    assert set(map(tuple, rows)) == {(1, 0, SEED, 3.5, 3), (2, 0, PAST_CUSTOMER, None, None), (2, 1, SEED, 7.0, None)}
