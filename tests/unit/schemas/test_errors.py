import pytest

from aln_schemas.errors import (
    CampaignError,
    FormatVersionError,
    NotReadyError,
    RunError,
    SettingsError,
    combine_errors,
    validate_format_version,
)


@pytest.mark.parametrize(
    ("error_types", "expected_type"),
    [
        ((SettingsError, NotReadyError), SettingsError),
        ((CampaignError, CampaignError), CampaignError),
        ((SettingsError, CampaignError), RunError),
    ],
)
def test_combine_errors_uses_common_type(error_types, expected_type):
    errors = (error_types[0]("first"), error_types[1]("second"))
    combined = combine_errors(errors, "note")
    assert type(combined) is expected_type
    assert combined.errors == errors
    assert str(combined) == "first\nsecond\nnote"


def test_combine_errors_keeps_location_of_single_error():
    combined = combine_errors([SettingsError("invalid", file="aln.yaml", key="lake")])
    assert isinstance(combined, SettingsError)
    assert (combined.file, combined.key) == ("aln.yaml", "lake")


def test_validate_format_version_compares_strings():
    validate_format_version("events", "1", 1)
    with pytest.raises(FormatVersionError, match="events") as raised:
        validate_format_version("events", "2", 1)
    assert (raised.value.actual_version, raised.value.supported_version) == ("2", 1)
