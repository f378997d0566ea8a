"""Table declarations, from which schemas, validation, erasure and docs are derived, and the shared columns."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

FORMAT_VERSION = 1

type ErasureMatch = Literal["user_id", "user_key", "entity_id", "user_id_or_email", "text"]


@dataclass(frozen=True)
class Column:
    """A column and its constraints.

    Attributes:
        is_required: Nulls fail validation.
        is_personal: Values identify a user, so they are excluded from Delta's file statistics.
        erasure_match: The type of identifier by which erasure matches a user's rows in this column.
        is_private: Values may be contact details, so `aln sql` hides the column by default.
        allowed_values: If not empty, any other value fails validation.
        value_range: The inclusive minimum and maximum. A maximum of None is unbounded.
    """

    name: str
    type: Literal["string", "long", "double", "boolean", "date", "timestamp"]
    description: str
    _: KW_ONLY
    is_required: bool = True
    is_personal: bool = False
    erasure_match: ErasureMatch | None = None
    is_private: bool = False
    allowed_values: tuple[str, ...] = ()
    value_range: tuple[float, float | None] | None = None


@dataclass(frozen=True)
class Table:
    """A Delta table of the lake.

    Attributes:
        unique_columns: The columns of a composite unique key.
        sort_columns: The sort order within each file, which lets a reader skip to one campaign or user.
    """

    name: str
    description: str
    columns: tuple[Column, ...]
    partition_columns: tuple[str, ...] = ()
    unique_columns: tuple[str, ...] = ()
    sort_columns: tuple[str, ...] = ()

    @property
    def column_names(self) -> list[str]:
        """The column names, in schema order."""
        return [column.name for column in self.columns]


def create_contact_column(name: str, description: str) -> Column:
    """Declare a nullable, personal and private string column."""
    return Column(name, "string", description, is_required=False, is_personal=True, is_private=True)


CAMPAIGN = Column("campaign", "string", "The campaign's file name, without `.yaml`.")
AS_OF = Column("as_of", "date", "The as-of date. Only data from before this day was used.")
MODEL_VERSION = Column("model_version", "string", "The model's as-of date and a hash of its inputs.")
DEFINITION = Column("definition", "string", "A hash of the campaign's seed rule or list and scorer.", is_required=False)
EXPERIMENT = Column("experiment", "string", "The id of the holdout experiment: its start date and a hash.")
SOURCE = Column("source", "string", "The source's name in aln.yaml.")
SERVICE = Column("service", "string", "The service that the item belongs to.")
USER_ID = Column("user_id", "string", "The shared user id.", is_personal=True, erasure_match="user_id")
ITEM_ID = Column("item_id", "string", "The item id, unique within its service.")
FILE = Column("file", "string", "The raw file's path, relative to the workspace.")
MONTH = Column("month", "date", "The first day of the month of `day`.")
SECTION = Column("section", "string", "The source's section in aln.yaml, such as `events`.")
LOADED_AT = Column("loaded_at", "timestamp", "The start time of the run that loaded the file.")
UNTIL = Column("until", "date", "The last as-of date on which the row is valid; null if current.", is_required=False)
