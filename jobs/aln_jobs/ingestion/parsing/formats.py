"""Infers each file's date order and decimal mark.

A cell that parses under only one choice, such as 13/01/2026 or 4,50, is evidence for that choice.
"""

from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from aln_schemas.errors import SettingsError

# With fewer than one decisive cell per this many ambiguous cells, a file's evidence may be a typo.
_AMBIGUOUS_CELLS_PER_TYPO = 100


class AmbiguousFormatError(SettingsError):
    """A file parses differently under the two choices of `setting`, and nothing determines the choice."""

    def __init__(self, file_name: str, setting: str, option: "FormatOption") -> None:
        super().__init__(
            f"{file_name}: {option.ambiguity_message}. Set {setting} to {' or '.join(option.choices)}.", key=setting
        )
        self.file_name = file_name
        self.setting = setting


class ParseCounts(NamedTuple):
    """The number of cells that parse under only the first choice, only the second, or both with different results."""

    first_only: int
    second_only: int
    ambiguous: int

    @property
    def margin(self) -> int:
        return abs(self.first_only - self.second_only)

    @property
    def favors_second(self) -> bool:
        return self.second_only > self.first_only


@dataclass(frozen=True)
class FormatOption:
    """A source option with two choices that can be inferred from the data."""

    name: str  # the key in aln.yaml and in the stored inferred formats
    choices: tuple[str, str]
    ambiguity_message: str

    def select_second_choice_files(
        self,
        counts_by_file: Mapping[str, ParseCounts],
        configured_choice: str | None,
        source_key: str,
        inferred_formats: MutableMapping[str, Any],
    ) -> set[str]:
        """Return the names of the files to parse with `choices[1]`.

        `configured_choice` takes priority, then a file's cells, then the source's other files if they all agree.
        `inferred_formats` holds the choices seen in earlier loads, and is updated in place.

        Raises:
            AmbiguousFormatError: None of these determines the choice for a file.
        """
        if configured_choice:
            return set(counts_by_file) if configured_choice == self.choices[1] else set()
        # Below, a choice is a boolean: True for `choices[1]`.
        previous_choices = {choice == self.choices[1] for choice in inferred_formats.get(self.name, ())}
        conclusive_files = {
            file
            for file, counts in counts_by_file.items()
            if _AMBIGUOUS_CELLS_PER_TYPO * counts.margin > counts.ambiguous
        }
        is_consistent = len(previous_choices | {counts_by_file[file].favors_second for file in conclusive_files}) == 1
        # Weak evidence does not override a format that the source has used consistently.
        file_choices = {
            file: counts.favors_second
            for file, counts in counts_by_file.items()
            if file in conclusive_files or (counts.margin and not is_consistent)
        }
        source_choices = set(file_choices.values()) | previous_choices
        if source_choices:
            inferred_formats[self.name] = sorted(self.choices[uses_second] for uses_second in source_choices)
        for file, counts in counts_by_file.items():
            if file not in file_choices and any(counts):
                if len(source_choices) != 1:
                    raise AmbiguousFormatError(file, f"{source_key}.{self.name}", self)
                file_choices[file] = True in source_choices
        return {file for file, uses_second in file_choices.items() if uses_second}


DATE_ORDER = FormatOption("date_order", ("day_first", "month_first"), "the order of day and month is ambiguous")
DECIMAL_MARK = FormatOption("decimal", ("point", "comma"), "the decimal mark is ambiguous, as in `1,234`")
