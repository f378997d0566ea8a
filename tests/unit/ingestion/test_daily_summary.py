from datetime import date

import pytest

from aln_jobs.ingestion.daily_summary import DailyEventCount, DailyEventSummary
from aln_schemas.errors import RunError, SettingsError


def create_row(action, event_count=1, *, day=10, service="shop"):
    return DailyEventCount("log", service, action, date(2026, 3, day), event_count, digest=1)


def create_summary(*rows, conversion_actions=()):
    return DailyEventSummary(rows, date(2026, 3, 20), date(2026, 3, 5), conversion_actions)


def test_conversions_default_to_purchase_or_rarest_action():
    summary = create_summary(
        create_row("buy", 50),
        create_row("review", 1),
        create_row("view", 90, service="video"),
        create_row("rent", 9, service="video"),
        create_row("return", 1, service="video"),
    )

    assert summary.get_conversion_relations() == ["shop/buy", "video/rent"]


def test_configured_conversion_without_events_is_rejected():
    with pytest.raises(SettingsError) as raised:
        create_summary(create_row("view"), conversion_actions=["paid"]).get_conversion_relations()

    assert raised.value.key == "training.conversions"


def test_purchases_and_configured_conversions_are_returned_separately():
    rows = [create_row(action) for action in ("view", "order", "paid", "return")]

    summary = create_summary(*rows, conversion_actions=["paid"])

    assert summary.get_returnable_relation_groups() == [["shop/order"], ["shop/paid"]]


@pytest.mark.parametrize(("day", "is_included"), [(4, False), (5, True), (19, True), (20, False)])
def test_fingerprint_covers_only_the_requested_days(day, is_included):
    start_date = date(2026, 3, 5)
    original = create_summary(create_row("buy")).compute_fingerprint(start_date)
    extended = create_summary(create_row("buy"), create_row("view", day=day)).compute_fingerprint(start_date)

    assert (extended != original) == is_included


def test_require_events_rejects_empty_lake():
    with pytest.raises(RunError):
        create_summary().require_events()


def test_require_events_suggests_as_of_date():
    with pytest.raises(SettingsError, match="--as-of 2026-03-02"):
        create_summary(create_row("buy", day=1)).require_events()
