import pytest

from aln_jobs.ingestion.parsing.formats import DATE_ORDER, AmbiguousFormatError, ParseCounts

AMBIGUOUS = ParseCounts(first_only=0, second_only=0, ambiguous=5)
DAY_FIRST = ParseCounts(first_only=5, second_only=0, ambiguous=5)
MONTH_FIRST = ParseCounts(first_only=0, second_only=5, ambiguous=5)


def test_single_typo_does_not_override_stored_format():
    inferred_formats = {"date_order": ["month_first"]}
    counts = {"a.csv": ParseCounts(first_only=1, second_only=0, ambiguous=999)}
    assert DATE_ORDER.select_second_choice_files(counts, None, "log", inferred_formats) == {"a.csv"}
    assert inferred_formats == {"date_order": ["month_first"]}
    assert DATE_ORDER.select_second_choice_files(counts, None, "log", {}) == set()


def test_ambiguous_file_follows_other_files():
    inferred_formats = {}
    counts = {"a.csv": AMBIGUOUS, "b.csv": MONTH_FIRST}
    assert DATE_ORDER.select_second_choice_files(counts, None, "log", inferred_formats) == {"a.csv", "b.csv"}
    assert inferred_formats == {"date_order": ["month_first"]}


def test_ambiguous_file_is_rejected_if_other_files_disagree():
    counts = {"a.csv": AMBIGUOUS, "b.csv": DAY_FIRST, "c.csv": MONTH_FIRST}
    with pytest.raises(AmbiguousFormatError) as error:
        DATE_ORDER.select_second_choice_files(counts, None, "events.log", {})
    assert (error.value.file_name, error.value.setting) == ("a.csv", "events.log.date_order")
