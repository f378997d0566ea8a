from datetime import date

import pytest

from aln_schemas.config.campaign import Campaign


def create_campaign(**options):
    return Campaign.model_validate({"seeds": {"file": "a.csv"}, "size": "1"} | options)


@pytest.mark.parametrize(("size", "expected"), [("50", 50), ("50,000", 50_000), ("7%", 7), ("0.1 %", 1), ("100%", 100)])
def test_size_accepts_count_or_percentage(size, expected):
    assert create_campaign(size=size).get_requested_size(eligible_count=100) == expected


@pytest.mark.parametrize("text", ["2026-03-13", "2026/3/13", "13/03/2026", "3/13/2026", "13.3.2026", "13 Mar 2026"])
def test_start_accepts_unambiguous_date_formats(text):
    assert create_campaign(start=text).start == date(2026, 3, 13)


def test_active_period_is_inclusive():
    campaign = create_campaign(start="2026-03-02", end="2026-03-03")
    assert [day for day in range(1, 5) if campaign.is_active_on(date(2026, 3, day))] == [2, 3]


def test_exclusion_strings_match_stored_reasons():
    rule = {"service": "shop", "action": ["buy", "click"], "items": {"brand": ["a", "b"], "id": "1"}, "days": 7}
    campaign = create_campaign(exclude=[rule, {"file": "a.xlsx", "sheet": "s", "column": "c"}, {"campaign": "tea"}])
    assert list(map(str, campaign.exclude)) == [
        "buy or click in shop (brand a or b, id 1) within 7 days",
        "listed in a.xlsx, s, c",
        "in the audience of tea",
    ]
