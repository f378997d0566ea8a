"""An erasure request, and the checks that reject an invalid or ambiguous one. Imports no PySpark."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from aln_schemas.errors import AmbiguousIdentifierError, SettingsError


@dataclass(frozen=True)
class ErasureRequest:
    """The users to erase. By default an identifier may be a user id, a service-local id or an e-mail address."""

    identifiers: Sequence[str]
    user_ids_only: bool = False
    service: str | None = None  # if set, the identifiers are local ids of this service

    def select_services(self, local_id_services: Sequence[str]) -> list[str]:
        """Return the services whose local ids the identifiers may be."""
        return [name for name in local_id_services if not self.user_ids_only and self.service in (None, name)]


@dataclass(frozen=True)
class IdentifierMatch:
    """One user that the identifier `key` may refer to."""

    key: str
    service: str | None = None  # set for a service-local id
    user_id: str | None = None  # None for an unlinked service-local id, and for a user who is already erased
    is_erased: bool = False


def validate_erasure_request(request: ErasureRequest, local_id_services: Sequence[str]) -> None:
    """Raise `SettingsError` if the options of `request` conflict, or name a service without local ids."""
    if request.user_ids_only and request.service:
        raise SettingsError("--user-id and --service are mutually exclusive.", key="--user-id")
    if request.service is not None and request.service not in local_id_services:
        raise SettingsError(
            f"--service={request.service} has no `identities` source. Valid: {', '.join(local_id_services) or 'none'}.",
            key="--service",
        )


def validate_matches(matches: Sequence[IdentifierMatch]) -> None:
    """Raise `AmbiguousIdentifierError` unless each identifier matches one stored user, or only erased users."""
    matches_by_key = defaultdict(list)
    for match in matches:
        matches_by_key[match.key].append(match)
    for key, key_matches in sorted(matches_by_key.items()):
        if len(set(map(_identify_user, key_matches))) > 1:
            raise AmbiguousIdentifierError(key, sorted(set(map(_describe_match, key_matches))))


def _identify_user(match: IdentifierMatch) -> tuple[str, str | None]:
    """Return equal values for the matches of one user. All erased users count as one."""
    if match.is_erased:
        return "erased", None
    if match.user_id:
        return "user", match.user_id
    return "unlinked", match.service


def _describe_match(match: IdentifierMatch) -> str:
    if match.is_erased:
        return "an identifier of a user who is already erased"
    if match.service:
        owner = f"user {match.user_id}" if match.user_id else "an unlinked user"
        return f"the {match.service} id of {owner} (--service {match.service})"
    return "a user id (--user-id)" if match.user_id == match.key else f"the e-mail address of user {match.user_id}"
