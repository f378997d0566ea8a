"""The protocol of selectors, and the records that they exchange. Imports no PySpark."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

from aln_schemas.config.campaign import Campaign, Rule
from aln_schemas.config.workspace import Workspace, WorkspaceConfig

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from aln_jobs.audiences.funnel import FunnelCounts
    from aln_jobs.ingestion.identity.resolution import IdentityTables


class LabelKey(NamedTuple):
    """One use of a selector. `reason` is `SEED`, `PAST_CUSTOMER` or the text of an exclusion."""

    campaign_index: int
    reason: str


@dataclass(frozen=True)
class SelectorInputs:
    """The rows and settings that selectors read."""

    config: WorkspaceConfig
    triples: "DataFrame"
    items: "DataFrame"  # the rows of the configured `items` sources
    returnable_relation_groups: list[list[str]]  # see `DailyEventSummary.get_returnable_relation_groups`
    identity_tables: "IdentityTables | None" = None  # set if a selector has `reads_identities`
    audiences: "DataFrame | None" = None  # campaign (its name), user_id; set if a selector has `reads_audiences`


@dataclass(frozen=True)
class Selection:
    """The users that all selectors of one kind have selected, whether or not those are known users.

    A known user has an event or a row of `users` before the as-of date.

    Attributes:
        labels: One row per selected user and `LabelKey`: `campaign_index`, `reason` (see `LabelKey`) and `entity` (the
            user's entity id). Optional columns: `value` (the weight in a list file), `spend` and `events` (the
            amount and the count of the events that match a rule).
        seed_items: The items that seed selectors name: `campaign_index` and `tail` (the item's entity id).
        distinct_identifier_counts: The number of distinct identifiers of each selector that may select unknown users.
        errors: Error messages by campaign index.
    """

    labels: "DataFrame"
    seed_items: "DataFrame | None" = None
    distinct_identifier_counts: Mapping[LabelKey, int] = field(default_factory=dict)
    errors: Mapping[int, str] = field(default_factory=dict)


class Selector(Protocol):
    """A set of users, as one entry of a campaign's `seeds` or `exclude` specifies it.

    Implementations import PySpark inside `select_users`, because a run with nothing to do loads selectors too.
    """

    reads_identities: ClassVar[bool] = False
    # Such a selector may validly select no user. Its users are determined by the named campaign's fingerprint.
    reads_audiences: ClassVar[bool] = False

    @classmethod
    def from_config(cls, selector_config: Any, workspace: Workspace, *, is_exclusion: bool) -> Self:
        """Load the selector, with any file that it names."""
        ...

    @classmethod
    def select_users(
        cls, selectors: Mapping[LabelKey, Self], campaigns: Mapping[int, Campaign], inputs: SelectorInputs, as_of: date
    ) -> Selection:
        """Evaluate all `selectors` of this kind in one scan. `campaigns` is keyed by campaign index."""
        ...

    def to_fingerprint_input(self) -> object:
        """Return the values that determine the selected users. Their hash is stored."""
        ...

    def check_empty_exclusion(self, config: WorkspaceConfig) -> str | None:
        """Return an error message if it is unsafe to score although this exclusion matches no known user."""
        return None


class SeedSelector(Selector, Protocol):
    """A selector that is also valid as a campaign's `seeds`."""

    @property
    def row_count(self) -> int | None:
        """The number of rows in the selector's file; None if it has no file."""
        ...

    @property
    def conversion_rule(self) -> Rule | None:
        """The rule that identifies later converters in a backtest; None if the seeds must be cross-validated."""
        ...

    def describe_seed_shortage(
        self, funnel: "FunnelCounts", config: WorkspaceConfig, observed_actions: Collection[tuple[str, str]]
    ) -> str:
        """Explain why there are too few seeds. `observed_actions` are the (service, action) pairs in the events."""
        ...
