"""Finds the header and the key columns of a user list. A key is a user id or an e-mail address."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from aln_jobs.ingestion.files.columns import normalize_column_name
from aln_jobs.ingestion.files.errors import RawFileError
from aln_jobs.ingestion.files.text import Row
from aln_schemas.config.campaign import ListFile
from aln_schemas.config.workspace import WorkspaceConfig

EMAIL_OR_HASH_PATTERN = re.compile(r"[^@\s,;|]+@[^@\s,;|]+\.[^@\s,;|]+|[0-9a-fA-F]{64}")
_ID_HEADERS = ("user_id", "user", "customer_id", "member_id")
_EMAIL_HEADERS = ("email", "email_address", "mail", "hashed_email", "email_hash", "email_sha256", "sha256")
_GENERIC_HEADERS = ("customer", "id")


class KeyHeaders(NamedTuple):
    """The normalized header names that identify a key column, in order of priority."""

    ids: list[str]
    emails: list[str]
    generic: list[str]  # may label ids, e-mail addresses or neither

    @classmethod
    def from_config(cls, config: WorkspaceConfig) -> Self:
        """Combine the column names of the workspace's sources with the conventional names."""
        id_columns = [source.user for sources in (config.users, config.events) for source in sources.values()]
        email_columns = [source.email for source in config.users.values() if source.email]
        return cls(
            ids=[normalize_column_name(name) for name in (*id_columns, *_ID_HEADERS)],
            emails=[normalize_column_name(name) for name in (*email_columns, *_EMAIL_HEADERS)],
            generic=[normalize_column_name(name) for name in _GENERIC_HEADERS],
        )


def find_header_index(leading_rows: list[Row], list_config: ListFile, key_headers: KeyHeaders) -> int | None:
    """Return the index of the header row, or None.

    A title such as `Customer` may precede the header, and a data cell such as `User` may follow it. So a row with
    several cells takes priority, and only if it has more cells than the previous row.
    """
    if list_config.column:
        expected_names = {normalize_column_name(list_config.column)}
    else:
        expected_names = {name for names in key_headers for name in names}
    candidates = []
    previous_cell_count = 0
    for index, row in enumerate(leading_rows):
        if any(map(EMAIL_OR_HASH_PATTERN.fullmatch, row)):
            break
        cell_count = sum(map(bool, row))
        may_be_header = list_config.column or cell_count > previous_cell_count or cell_count == 1
        if may_be_header and expected_names.intersection(map(normalize_column_name, row)):
            candidates.append((cell_count == 1, index))
        previous_cell_count = cell_count
    return min(candidates)[1] if candidates else None


def find_key_columns(header: Row, list_config: ListFile, key_headers: KeyHeaders) -> list[int]:
    """Return the index of the id column, then of the e-mail column, which is the fallback for a blank id."""
    normalized_header = [normalize_column_name(name) for name in header]

    def find_first_match(names: Iterable[str]) -> list[int]:
        return [normalized_header.index(name) for name in names if name in normalized_header][:1]

    if list_config.column:
        return find_first_match([normalize_column_name(list_config.column)])
    specific_columns = find_first_match(key_headers.ids) + find_first_match(key_headers.emails)
    return specific_columns or find_first_match(key_headers.generic)


def find_first_key(leading_rows: list[Row], list_config: ListFile) -> tuple[int, int]:
    """Return the row index and column index of the first key in a list without a header.

    The key column is the only column of e-mail addresses, or else the only non-empty column.
    """
    if list_config.column:
        raise RawFileError(list_config.file, f"has no column `{list_config.column}`.")
    if list_config.value:
        raise RawFileError(list_config.file, "has no header that identifies the user column. Set `column`.")
    cells = {
        (row_index, column_index): cell
        for row_index, row in enumerate(leading_rows)
        for column_index, cell in enumerate(row)
        if cell
    }
    email_positions = [position for position, cell in cells.items() if EMAIL_OR_HASH_PATTERN.fullmatch(cell)]
    row_count = len({row_index for row_index, _ in cells})
    if len({column_index for _, column_index in email_positions}) == 1 and 2 * len(email_positions) >= row_count:
        return email_positions[0]
    column_indices = {column_index for _, column_index in cells}
    if len(column_indices) > 1:
        raise RawFileError(
            list_config.file, "has several columns. Set `column` to the one with user ids or e-mail addresses."
        )
    return 0, min(column_indices, default=0)
