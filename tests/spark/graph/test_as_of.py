from datetime import date

from aln_jobs.graph.as_of import is_valid_as_of, select_actions_before
from aln_jobs.spark.dataframes import create_dataframe

TRIPLE_SCHEMA = "head long, tail long, kind string, relation string, day date, quantity double"


def test_validity_excludes_day_and_includes_until(spark):
    periods = [
        {"name": "open", "day": date(2026, 3, 4), "until": None},
        {"name": "starts_later", "day": date(2026, 3, 5), "until": None},
        {"name": "last_day", "day": date(2026, 3, 1), "until": date(2026, 3, 5)},
        {"name": "expired", "day": date(2026, 3, 1), "until": date(2026, 3, 4)},
    ]
    rows = create_dataframe(spark, periods, "name string, day date, until date")

    assert {row.name for row in rows.where(is_valid_as_of(date(2026, 3, 5))).collect()} == {"open", "last_day"}


def test_return_undoes_latest_purchase_after_its_day(spark):
    histories = {
        1: [("click", 1, 1), ("buy", 2, 1), ("return", 5, 1)],
        2: [("buy", 2, 12), ("return", 5, 1)],  # a partial return
        3: [("buy", 1, 1), ("buy", 2, 1), ("return", 5, 1)],
        4: [("buy", 2, 1), ("return", 3, 1), ("buy", 4, 1)],
    }
    constant_columns = {"tail": 9, "kind": "action"}
    rows = [
        {"head": user, "relation": f"s/{action}", "day": date(2026, 3, day), "quantity": quantity, **constant_columns}
        for user, history in histories.items()
        for action, day, quantity in history
    ]
    triples = create_dataframe(spark, rows, TRIPLE_SCHEMA)

    def get_remaining_actions(day):
        actions = select_actions_before(triples, date(2026, 3, day), [["s/buy"]])
        return sorted((row.head, row.day.day) for row in actions.collect())

    assert get_remaining_actions(5) == [(1, 1), (1, 2), (2, 2), (3, 1), (3, 2), (4, 4)]
    assert get_remaining_actions(6) == [(1, 1), (2, 2), (3, 1), (4, 4)]
