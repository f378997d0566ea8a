from collections import Counter

from aln_jobs.reporting.campaign_report import select_top_traits


def test_select_top_traits_limits_each_type():
    traits = [
        {"type": trait_type, "marks_audience": divergence}
        for divergence in range(9, -1, -1)
        for trait_type in ("item", "attribute", "genre", "service")
    ]
    top_traits = select_top_traits(traits)
    assert Counter(trait["type"] for trait in top_traits) == {"attribute": 5, "genre": 3, "item": 4}
    assert [trait["marks_audience"] for trait in top_traits] == [9, 9, 9, 8, 8, 8, 7, 7, 7, 6, 6, 5]


def test_select_top_traits_omits_insignificant_traits():
    assert select_top_traits([{"type": "item", "marks_audience": 0}]) == []
