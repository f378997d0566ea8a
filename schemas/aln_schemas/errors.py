"""Errors that a user can act on. The CLI prints their message without a traceback."""

from collections.abc import Collection, Sequence


class AlnError(Exception):
    """Base class of all expected errors. `exit_code` is the CLI's exit code."""

    exit_code = 1
    _combined_errors: tuple["AlnError", ...] | None = None

    @property
    def errors(self) -> tuple["AlnError", ...]:
        """The errors that `combine_errors` merged into this one, or else only this error."""
        return (self,) if self._combined_errors is None else self._combined_errors


class RunError(AlnError):
    """The configuration is valid, but the data or the environment caused a failure."""


class SettingsError(AlnError):
    """An argument, `aln.yaml` or a campaign file is invalid.

    Attributes:
        file: The configuration file, relative to the workspace.
        key: The dotted path of the first invalid setting, or the name of the invalid option.
    """

    exit_code = 2

    def __init__(self, message: str, *, file: str | None = None, key: str | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.key = key


class AmbiguousIdentifierError(SettingsError):
    """An identifier in an erasure request matches several users."""

    def __init__(self, identifier: str, meanings: Sequence[str]) -> None:
        super().__init__(
            f"`{identifier}` could mean several users: {'; '.join(meanings)}.\n"
            "Nothing was erased. Pass user ids with --user-id, or a service's local ids with --service NAME."
        )
        self.identifier = identifier
        self.meanings = meanings


class NotReadyError(SettingsError):
    """The output of an earlier stage is missing or stale."""


class CheckError(RunError):
    """Rows failed validation."""


class CampaignError(RunError):
    """One campaign could not be scored. Other campaigns are unaffected."""


class ReadinessCheckError(RunError):
    """`aln ready` could not inspect the sources or the lake. Its exit code 1 means that a source is overdue."""

    exit_code = 3


class FormatVersionError(RunError):
    """A table or an artifact has a format version that this release cannot read."""

    def __init__(self, subject: object, actual_version: object, supported_version: int) -> None:
        super().__init__(
            f"{subject} has format version {actual_version}, and this release reads version {supported_version}. "
            "Nothing was changed. Use the release that wrote it, or another lake."
        )
        self.actual_version = actual_version
        self.supported_version = supported_version


def validate_format_version(subject: object, actual_version: object, supported_version: int) -> None:
    """Raise `FormatVersionError`, naming `subject`, unless the two versions are equal as strings."""
    if str(actual_version) != str(supported_version):
        raise FormatVersionError(subject, actual_version, supported_version)


def combine_errors(errors: Collection[AlnError], *notes: str) -> AlnError:
    """Merge errors into one whose message has a line for each error, then for each note.

    Returns:
        A `SettingsError` or a `CampaignError` if all `errors` have that type, or else a `RunError`.
    """
    message = "\n".join([*map(str, errors), *notes])
    settings_errors = [error for error in errors if isinstance(error, SettingsError)]
    combined: AlnError
    if len(settings_errors) == len(errors) == 1:
        combined = SettingsError(message, file=settings_errors[0].file, key=settings_errors[0].key)
    elif len(settings_errors) == len(errors):
        combined = SettingsError(message)
    elif all(isinstance(error, CampaignError) for error in errors):
        combined = CampaignError(message)
    else:
        combined = RunError(message)
    combined._combined_errors = tuple(leaf for error in errors for leaf in error.errors)
    return combined
