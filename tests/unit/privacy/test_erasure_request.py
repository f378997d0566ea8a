import pytest

from aln_jobs.privacy.erasure_request import (
    ErasureRequest,
    IdentifierMatch,
    validate_erasure_request,
    validate_matches,
)
from aln_schemas.errors import AmbiguousIdentifierError, SettingsError

USER = IdentifierMatch("101", user_id="101")
ERASED_USER = IdentifierMatch("101", is_erased=True)


@pytest.mark.parametrize(
    ("options", "expected_services"),
    [({}, ["travel", "music"]), ({"service": "music"}, ["music"]), ({"user_ids_only": True}, [])],
)
def test_select_services(options, expected_services):
    assert ErasureRequest(["101"], **options).select_services(["travel", "music"]) == expected_services


@pytest.mark.parametrize(
    ("options", "expected_key"),
    [({"user_ids_only": True, "service": "travel"}, "--user-id"), ({"service": "shop"}, "--service")],
)
def test_invalid_options_are_rejected(options, expected_key):
    with pytest.raises(SettingsError) as raised:
        validate_erasure_request(ErasureRequest(["101"], **options), ["travel"])
    assert raised.value.key == expected_key


@pytest.mark.parametrize(
    "matches",
    [
        [USER, IdentifierMatch("101", "travel", "101")],
        [USER, IdentifierMatch("102", user_id="102")],
        [ERASED_USER, IdentifierMatch("101", "travel", is_erased=True)],
    ],
    ids=["same_user", "different_keys", "only_erased"],
)
def test_unambiguous_matches_are_accepted(matches):
    validate_matches(matches)


@pytest.mark.parametrize(
    "matches",
    [
        [USER, IdentifierMatch("101", "travel", "103")],
        [USER, IdentifierMatch("101", "travel")],
        [ERASED_USER, IdentifierMatch("101", "travel", "103")],
        [IdentifierMatch("101", "music"), IdentifierMatch("101", "travel")],
    ],
    ids=["other_user", "unlinked_id", "erased_and_stored", "two_unlinked_ids"],
)
def test_ambiguous_matches_are_rejected(matches):
    with pytest.raises(AmbiguousIdentifierError, match="--service travel") as raised:
        validate_matches(matches)
    assert raised.value.identifier == "101"
