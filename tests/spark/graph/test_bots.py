import pytest

from aln_jobs.graph.bots import find_bot_entities
from aln_jobs.spark.dataframes import create_dataframe


@pytest.mark.parametrize(("typical_event_count", "expected_bots"), [(10, [101]), (200, [])])
def test_bot_exceeds_absolute_and_relative_threshold(typical_event_count, expected_bots, spark):
    rows = [{"head": entity, "events": typical_event_count} for entity in range(100)]
    rows += [{"head": 100, "events": 5000}, {"head": 101, "events": 5001}]

    assert find_bot_entities(create_dataframe(spark, rows, "head long, events long")) == expected_bots
