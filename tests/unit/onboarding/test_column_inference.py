import pytest

from aln_jobs.onboarding.column_inference import infer_mapping


@pytest.mark.parametrize(("user_ids", "expected_section"), [(["1", "1"], "events"), (["1", "2"], "users")])
def test_repeated_users_distinguish_events_from_user_list(user_ids, expected_section):
    mapping = infer_mapping("a.csv", {"customer": user_ids, "name": ["a", "b"], "date": ["2026-03-01"] * 2})
    assert mapping is not None
    assert mapping.section == expected_section


def test_genre_levels_are_ordered_broadest_first():
    sample = {"sku": ["1", "2"], "category": ["a", "b"], "department": ["x", "x"], "cost": ["1", "1"]}
    mapping = infer_mapping("items.csv", sample)
    assert mapping is not None
    assert list(mapping.options["genres"]) == ["department", "category"]
    assert "attributes" not in mapping.options


def test_infers_identity_source():
    mapping = infer_mapping("links.csv", {"user_id": ["1"], "card": ["a"]})
    assert mapping is not None
    assert (mapping.section, mapping.options) == ("identities", {"alias": "card", "user": "user_id"})
