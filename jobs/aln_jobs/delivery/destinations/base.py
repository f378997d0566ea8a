"""The interface of an export destination."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from aln_jobs.delivery.contacts import ContactFormat
from aln_jobs.delivery.diff import AudienceDiff


class Destination(Protocol):
    """A recipient of audiences."""

    @property
    def contact_format(self) -> ContactFormat | None:
        """How the destination identifies users by hashed contact details, or None if it takes user ids."""

    @property
    def min_member_count(self) -> int:
        """The size of the smallest list that the destination serves. A smaller export logs a warning."""

    def stage_diff(self, diff: AudienceDiff, output_directory: Path) -> AbstractContextManager[Callable[[], None]]:
        """Prepare `diff` without any effect on the destination, and yield the function that sends it.

        The caller records the changes as uncertain before it calls that function, and confirms them afterwards, so
        a send that fails partway loses no removal.
        """
