"""Selects the users whom a file lists."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import ClassVar, Self

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.selectors.base import LabelKey, SeedSelector, Selection, SelectorInputs
from aln_jobs.ingestion.files.user_list import UserList, read_user_list
from aln_schemas.config.campaign import Campaign, ListFile
from aln_schemas.config.workspace import Workspace, WorkspaceConfig


@dataclass(frozen=True)
class UserListSelector(SeedSelector):
    """The users whose ids, e-mail addresses or address hashes are in `user_list`."""

    reads_identities: ClassVar[bool] = True

    user_list: UserList

    @classmethod
    def from_config(cls, selector_config: ListFile, workspace: Workspace, *, is_exclusion: bool) -> Self:
        return cls(read_user_list(workspace.root, selector_config, workspace.config, include_all_keys=is_exclusion))

    @classmethod
    def select_users(
        cls, selectors: Mapping[LabelKey, Self], campaigns: Mapping[int, Campaign], inputs: SelectorInputs, as_of: date
    ) -> Selection:
        from aln_jobs.audiences.selectors.list_matching import resolve_list_users

        if inputs.identity_tables is None:
            raise ValueError("inputs.identity_tables is None, but a selector names a list file.")
        user_lists = {key: selector.user_list for key, selector in selectors.items()}
        return resolve_list_users(inputs.triples.sparkSession, user_lists, inputs.identity_tables)

    @property
    def row_count(self) -> int:
        return len(self.user_list.identifiers)

    @property
    def conversion_rule(self) -> None:
        return None

    def to_fingerprint_input(self) -> object:
        return self.user_list.to_fingerprint_input()

    def describe_seed_shortage(
        self, funnel: FunnelCounts, config: WorkspaceConfig, observed_actions: Collection[tuple[str, str]]
    ) -> str:
        return f"{self.user_list.file} has {funnel}.{self._format_hint(config)}"

    def check_empty_exclusion(self, config: WorkspaceConfig) -> str | None:
        if self._has_unresolvable_emails(config):
            return f"no key in {self.user_list.file} can be resolved to a user.{self._format_hint(config)}"
        return None

    def _has_unresolvable_emails(self, config: WorkspaceConfig) -> bool:
        return self.user_list.has_emails and not config.has_emails

    def _format_hint(self, config: WorkspaceConfig) -> str:
        """Suggest why few keys match a known user."""
        if self._has_unresolvable_emails(config):
            source_name = next(iter(config.users), "NAME")
            return f" The keys look like e-mail addresses; set users.{source_name}.email in aln.yaml."
        identifiers = self.user_list.identifiers
        if identifiers and all(key.isdigit() and key[0] != "0" for key in identifiers):
            return " If your ids have leading zeros, a spreadsheet may have removed them."
        return ""
