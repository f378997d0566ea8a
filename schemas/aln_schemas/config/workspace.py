"""The model of `aln.yaml`, and the workspace directory that contains it."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Self
from zoneinfo import available_timezones

from pydantic import Field, PositiveInt, field_validator, model_validator

from aln_schemas.config.base import ConfigModel, InvalidKeyError, Text
from aln_schemas.config.loading import load_config
from aln_schemas.config.sources import (
    ConsentSource,
    EventSource,
    IdentitySource,
    ItemSource,
    OptInSource,
    Source,
    UserSource,
)
from aln_schemas.config.training import TrainingOptions
from aln_schemas.errors import SettingsError
from aln_schemas.presets import PRESETS

CONFIG_FILE = "aln.yaml"
SYNTHETIC_MARKER = "synthetic.json"
SECTIONS = ("events", "items", "users", "identities", "opt_outs", "opt_ins")

_DEFAULT_GRAPH_WINDOW_DAYS = 1095  # one year has too few events per user where purchases are infrequent
_DEFAULT_SEED_WINDOW_DAYS = 365
_DERIVED_SOURCE_TYPES: tuple[type[Source], ...] = (ItemSource, UserSource, ConsentSource, OptInSource)
_INHERITED_KEYS = {"service", "path", "encoding", "preset", "date_order"}


class RetentionConfig(ConfigModel):
    """The retention periods that `aln maintain` applies."""

    artifact_days: PositiveInt = Field(
        default=14,
        description="Days to retain snapshots, embeddings, and models that no audience references. Artifacts in use "
        "are always retained.",
    )
    log_days: PositiveInt = Field(default=90, description="Days to retain Spark logs and validation results.")
    audience_days: PositiveInt | None = Field(
        default=None, description="Days to retain past audiences, with their seeds and counts. By default, unlimited."
    )


class WorkspaceConfig(ConfigModel):
    """The contents of `aln.yaml`, plus the sources that its presets imply."""

    events: dict[Text, EventSource] = Field(min_length=1, description="Event logs, keyed by an arbitrary source name.")
    items: dict[Text, ItemSource] = Field(default={}, description="Item catalogs.")
    users: dict[Text, UserSource] = Field(default={}, description="User lists, with attributes and contact details.")
    identities: dict[Text, IdentitySource] = Field(
        default={}, description="Mappings from a service's local user ids to shared user ids."
    )
    opt_outs: dict[Text, ConsentSource] = Field(default={}, description="Users who must not be contacted.")
    opt_ins: dict[Text, OptInSource] = Field(default={}, description="Users who revoked an opt-out.")
    lake: Text = Field(default="lake", description="A directory, or `s3a://bucket/prefix`.")
    timezone: str = Field(
        default="UTC", description="The time zone of day boundaries and of timestamps without a zone."
    )
    history_days: int | None = Field(
        default=None, ge=2, le=36_500, description="The graph's lookback window in days. By default 1095."
    )
    training: TrainingOptions = Field(default=TrainingOptions(), description="The training settings.")
    retention: RetentionConfig = Field(
        default=RetentionConfig(), description="The retention periods of `aln maintain`."
    )

    @field_validator("timezone")
    @classmethod
    def _validate_timezone(cls, timezone: str) -> str:
        if timezone != "UTC" and timezone not in available_timezones():
            raise ValueError(f"`{timezone}` is not a time zone. Use a name such as Asia/Tokyo or Europe/London.")
        return timezone

    @field_validator("lake")
    @classmethod
    def _normalize_lake(cls, lake: str) -> str:
        # Spark's scheme for S3 is `s3a`.
        lake = lake.removeprefix("file://").replace("s3://", "s3a://", 1)
        if "://" in lake and not lake.startswith("s3a://"):
            scheme = lake.partition("://")[0]
            raise ValueError(f"the scheme `{scheme}` is not supported. Use a directory or s3a://bucket/prefix.")
        return lake

    @model_validator(mode="after")
    def _add_derived_sources(self) -> Self:
        """Add the item, user and consent sources that the files of an event source with a preset provide."""
        for name, source in self.events.items():
            if source.preset is None:
                continue
            for source_type in _DERIVED_SOURCE_TYPES:
                if source_type.section not in PRESETS[source.preset].mappings:
                    continue
                if source_type is UserSource and source.service in self.local_id_services:
                    continue
                sources = getattr(self, source_type.section)
                if not any((other.path, other.preset) == (source.path, source.preset) for other in sources.values()):
                    options = source.model_dump(include=_INHERITED_KEYS & source_type.model_fields.keys())
                    sources[f"{name} ({source.preset})"] = source_type.model_validate(options)
        return self

    @model_validator(mode="after")
    def _validate_services(self) -> Self:
        for section in SECTIONS:
            for name, source in getattr(self, section).items():
                if (service := getattr(source, "service", None)) and service not in self.services:
                    message = f"no event source has the service `{service}`. Services: {', '.join(self.services)}."
                    raise InvalidKeyError(f"{section}.{name}.service", message)
        return self

    @model_validator(mode="after")
    def _validate_opt_out_emails(self) -> Self:
        for name, source in self.opt_outs.items():
            if source.email and not source.user and not self.has_emails:
                message = "no `users` source has an `email` column to match these addresses against."
                raise InvalidKeyError(f"opt_outs.{name}.email", message)
        return self

    @property
    def uses_s3(self) -> bool:
        """Whether the lake or any source is on S3."""
        paths = (source.path for section in SECTIONS for source in getattr(self, section).values())
        return any("://" in path for path in (self.lake, *paths))

    @property
    def has_emails(self) -> bool:
        """Whether any user source maps an email column."""
        return any(source.email for source in self.users.values())

    @property
    def user_attributes(self) -> set[str]:
        """The attribute names of all user sources."""
        return {name for source in self.users.values() for name in source.attributes}

    @property
    def sensitive_attributes(self) -> list[str]:
        """The attributes that any source marks as sensitive. Only rules and the `only` filter may read them."""
        return sorted({name for source in (*self.users.values(), *self.items.values()) for name in source.sensitive})

    @property
    def graph_window_days(self) -> int:
        """The graph's lookback window."""
        return self.history_days or _DEFAULT_GRAPH_WINDOW_DAYS

    @property
    def seed_window_days(self) -> int:
        """The lookback window of a seed rule without `days`."""
        return self.history_days or _DEFAULT_SEED_WINDOW_DAYS

    @property
    def services(self) -> list[str]:
        """The services that have an event source, sorted."""
        return sorted({source.service for source in self.events.values()})

    @property
    def local_id_services(self) -> list[str]:
        """The services whose user ids an identity source maps to shared user ids, sorted."""
        return sorted({source.service for source in self.identities.values()})

    def get_history_start_date(self, as_of: date) -> date:
        """Return the first day of the graph's lookback window."""
        return as_of - timedelta(self.graph_window_days)

    def get_item_attributes(self, service: str) -> set[str]:
        """Return the names by which a rule can select items of `service`: attributes, genre levels and `id`."""
        sources = [source for source in self.items.values() if source.service == service]
        return {"id"}.union(*(source.attributes | source.genres for source in sources))


@dataclass(frozen=True)
class Workspace:
    """A directory with an `aln.yaml`. Relative paths in the configuration start at `root`."""

    root: Path
    config: WorkspaceConfig

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Load and validate the `aln.yaml` in `directory`."""
        root = directory.resolve()
        if not (root / CONFIG_FILE).is_file():
            message = f"There is no {CONFIG_FILE} in {root}. Specify a workspace with --workspace DIR."
            raise SettingsError(message, file=CONFIG_FILE)
        return cls(root, load_config(WorkspaceConfig, root, CONFIG_FILE))

    @property
    def is_synthetic(self) -> bool:
        """Whether `aln demo` generated the workspace."""
        return (self.root / SYNTHETIC_MARKER).exists()

    @property
    def lake_location(self) -> Path | str:
        """The lake's absolute directory, or its `s3a://` URL."""
        lake = self.config.lake
        return lake if "://" in lake else self.root / Path(lake).expanduser()
