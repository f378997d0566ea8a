"""Errors raised while reading raw files."""

from collections.abc import Sequence
from difflib import get_close_matches

from aln_jobs.ingestion.files.columns import normalize_column_name
from aln_schemas.errors import RunError, SettingsError

_MAX_LISTED_COLUMNS = 60


class RawFileError(RunError):
    """A raw file cannot be read. The message is `file_name` followed by `problem`."""

    def __init__(self, file_name: str, problem: str) -> None:
        super().__init__(f"{file_name} {problem}")
        self.file_name = file_name


class LimitExceededError(RawFileError):
    """A raw file exceeds a size limit."""

    def __init__(self, file_name: str, limit: int, unit: str, hint: str = "") -> None:
        super().__init__(file_name, f"exceeds the limit of {limit:,} {unit}. {hint}".rstrip())
        self.limit = limit


class MissingColumnError(SettingsError):
    """A configured column matches no column, or several, in `container`: a file or a query result."""

    def __init__(self, container: str, column: str, available_columns: Sequence[str]) -> None:
        self.container = container
        self.column = column
        self.suggestion: str | None = None
        normalized_column = normalize_column_name(column)
        if sum(normalize_column_name(name) == normalized_column for name in available_columns) > 1:
            super().__init__(f"{container} has more than one column `{column}`. Rename all but one.")
            return
        self.suggestion = next(iter(get_close_matches(column, set(available_columns) - {column}, n=1)), None)
        hint = f" Did you mean `{self.suggestion}`?" if self.suggestion else ""
        super().__init__(f"{container} has no column `{column}`.{hint} {_describe_columns(available_columns)}")


def _describe_columns(columns: Sequence[str]) -> str:
    if not columns:
        return "No header row with the mapped columns was found."
    ellipsis = ", …" if len(columns) > _MAX_LISTED_COLUMNS else ""
    return f"Its columns are: {', '.join(columns[:_MAX_LISTED_COLUMNS])}{ellipsis}."
