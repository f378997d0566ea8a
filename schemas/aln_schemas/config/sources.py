"""Models of the sources in aln.yaml: the location of the raw files and their column mapping."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from aln_schemas.config.base import Action, ConfigModel, Encoding, InvalidKeyError, Share, Text, ensure_list
from aln_schemas.presets import PRESETS

if TYPE_CHECKING:
    _PresetName = str
else:
    _PresetName = Literal[tuple(PRESETS)]

_MAX_QUARANTINED_DESCRIPTION = "The share of invalid rows above which the run fails."
_DATE_ORDER_DESCRIPTION = "The order of day and month, if all dates in the files are ambiguous, such as 01/02/2026."


def _validate_service_name(service: str) -> str:
    if "/" in service:
        raise ValueError(f"the service name `{service}` must not contain `/`.")
    return service


Service = Annotated[Text, AfterValidator(_validate_service_name)]
DateOrder = Literal["day_first", "month_first"]


class Source(ConfigModel):
    """The settings common to all sources. `section` is the key of aln.yaml that lists sources of this type."""

    section: ClassVar[str]

    path: Text = Field(description="A file, directory, glob or Delta table.")
    encoding: Encoding = Field(default="utf-8", description="The text encoding, such as `cp1252`, `cp932` or `utf-16`.")
    sql: Text | None = Field(
        default=None, description="One Spark SQL select from `raw`. The other keys name columns of its result."
    )
    preset: _PresetName | None = Field(default=None, description="An export format that replaces the column mapping.")
    max_quarantined: Share = Field(default=0.01, description=_MAX_QUARANTINED_DESCRIPTION)

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, raw_config: Any) -> Any:
        if not isinstance(raw_config, dict) or raw_config.get("preset") is None:
            return raw_config
        preset = PRESETS.get(str(raw_config["preset"]).lower())
        if preset is None or cls.section not in preset.mappings:
            names = ", ".join(name for name in PRESETS if cls.section in PRESETS[name].mappings) or "none"
            message = f"`{raw_config['preset']}` is not a preset for `{cls.section}`. Presets: {names}."
            raise InvalidKeyError("preset", message)
        options = preset.load_source_options(cls.section)
        if conflicting_keys := raw_config.keys() & options.keys():
            message = "cannot be combined with `preset`. Remove `preset` to map the columns explicitly."
            raise InvalidKeyError(min(conflicting_keys), message)
        return raw_config | options | {"preset": preset.name}

    @property
    def columns(self) -> list[str]:
        """The distinct raw columns that the mapping names."""
        return list(dict.fromkeys(filter(None, self._list_columns())))

    def _list_columns(self) -> list[str | None]:
        raise NotImplementedError


class ActionColumn(ConfigModel):
    """Reads each event's action from a column."""

    column: Text = Field(description="The column of actions.")
    values: dict[Action, Action] | None = Field(
        default=None,
        description="Maps the column's values to actions. Rows with any other value are counted and skipped.",
    )


class EventSource(Source):
    """A log of user actions on items."""

    section = "events"

    service: Service = Field(description="The service. Item ids are scoped to a service, and user ids are shared.")
    user: Text = Field(description="The column of user ids. A row without one is anonymous.")
    item: Text = Field(description="The column of item ids.")
    time: Text = Field(description="The column of timestamps.")
    action: Annotated[
        Annotated[Action, Tag("<name>")] | Annotated[ActionColumn, Tag("<column>")],
        Discriminator(lambda value: "<name>" if isinstance(value, str) else "<column>"),
    ] = Field(description="One action for all rows, or a column. Case-insensitive.")
    value: Text | None = Field(default=None, description="The column of unit prices. Spend is value times quantity.")
    quantity: Text | None = Field(
        default=None, description="The column of quantities. A negative quantity sets the action to `return`."
    )
    id: Text | None = Field(default=None, description="The column of event ids.")
    order: Text | None = Field(
        default=None,
        description="The column of order ids. A `return` or `cancel` with an order and no item reverses the whole "
        "order.",
    )
    alias: Text | None = Field(default=None, description="The column of anonymous ids, such as cookie ids.")
    max_quiet_days: int = Field(
        default=0, ge=0, description="The tolerated number of days without data, counting days that usually have many."
    )
    date_order: DateOrder | None = Field(default=None, description=_DATE_ORDER_DESCRIPTION)
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal separator, if all numbers in the files are ambiguous, such as 1,234."
    )

    @model_validator(mode="after")
    def _validate_array_paths(self) -> Self:
        arrays = sorted({column[: column.rindex("[]") + 2] for column in self.columns if "[]" in column}, key=len)
        if unrelated_arrays := [path for path in arrays if not arrays[-1].startswith(path)]:
            raise ValueError(
                f"`{unrelated_arrays[0]}` and `{arrays[-1]}` are two arrays; a source can expand only one."
            )
        return self

    def _list_columns(self) -> list[str | None]:
        action = self.action.column if isinstance(self.action, ActionColumn) else None
        return [self.user, self.item, self.time, action, self.value, self.quantity, self.id, self.order, self.alias]


class AttributeSource(Source):
    """The settings common to item and user sources."""

    attributes: dict[Text, Text] = Field(
        default={}, description="Maps attribute names to columns. Several rows, or an array, give several values."
    )
    sensitive: Annotated[list[Text], BeforeValidator(ensure_list)] = Field(
        default=[], description="Attributes that are excluded from the graph, the scorers, reports and explanations."
    )

    @model_validator(mode="after")
    def _validate_sensitive_attributes(self) -> Self:
        if unknown_names := set(self.sensitive) - self.attributes.keys():
            names = ", ".join(self.attributes) or "none"
            raise InvalidKeyError("sensitive", f"unknown attribute `{min(unknown_names)}`. Attributes: {names}.")
        return self


class ItemSource(AttributeSource):
    """The item catalog of a service."""

    section = "items"

    service: Service = Field(description="The service that the items belong to.")
    item: Text = Field(description="The column of item ids.")
    title: Text | None = Field(default=None, description="The column of item titles, which reports display.")
    genres: dict[Text, Text] = Field(default={}, description="Maps genre levels to columns, broadest level first.")

    @model_validator(mode="after")
    def _validate_unique_names(self) -> Self:
        names = ["id", *self.attributes, *self.genres]
        if duplicates := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"the name `{min(duplicates)}` is already in use. Rename this attribute or genre level.")
        return self

    def _list_columns(self) -> list[str | None]:
        return [self.item, self.title, *self.attributes.values(), *self.genres.values()]


class UserSource(AttributeSource):
    """User attributes and contact details."""

    section = "users"

    user: Text = Field(description="The column of user ids.")
    email: Text | None = Field(
        default=None, description="The column of email addresses or their hashes. Used only to match lists and export."
    )
    phone: Text | None = Field(
        default=None, description="The column of phone numbers or their hashes. Used only to export."
    )
    phone_region: Text | None = Field(
        default=None, description="The region of phone numbers without a country code, such as `JP`."
    )

    @field_validator("phone_region")
    @classmethod
    def _normalize_phone_region(cls, region: str) -> str:
        from phonenumbers import SUPPORTED_REGIONS

        if region.upper() not in SUPPORTED_REGIONS:
            raise ValueError(f"`{region}` is not a region code. Use one such as JP, US or GB.")
        return region.upper()

    @model_validator(mode="after")
    def _validate_contact_columns(self) -> Self:
        if exposed_columns := {self.email, self.phone} & set(self.attributes.values()):
            message = f"`{exposed_columns.pop()}` contains contact details, so it cannot be an attribute."
            raise InvalidKeyError("attributes", message)
        return self

    def _list_columns(self) -> list[str | None]:
        return [self.user, self.email, self.phone, *self.attributes.values()]


class IdentitySource(Source):
    """A mapping from a service's local user ids to shared user ids."""

    section = "identities"

    service: Service = Field(description="The service that has local user ids.")
    alias: Text = Field(description="The column of local user ids.")
    user: Text = Field(description="The column of shared user ids.")

    def _list_columns(self) -> list[str | None]:
        return [self.alias, self.user]


class ConsentSource(Source):
    """Users who opted out. Also the base class of `OptInSource`."""

    section = "opt_outs"

    service: Service | None = Field(default=None, description="The service, if `user` contains its local user ids.")
    user: Text | None = Field(default=None, description="The column of user ids. This or `email` is required.")
    email: Text | None = Field(default=None, description="The column of email addresses or their hashes.")
    time: Text | None = Field(
        default=None, description="The column of timestamps. Without it, a row takes effect when it is first loaded."
    )
    date_order: DateOrder | None = Field(default=None, description=_DATE_ORDER_DESCRIPTION)
    max_quarantined: Share = Field(
        default=0.0, description=f"{_MAX_QUARANTINED_DESCRIPTION} Any invalid row may be an opt-out."
    )

    @model_validator(mode="after")
    def _require_user_or_email(self) -> Self:
        if not self.user and not self.email:
            raise ValueError("`user` or `email` is required.")
        return self

    def _list_columns(self) -> list[str | None]:
        return [self.user, self.email, self.time]


class OptInSource(ConsentSource):
    """Users who revoked an opt-out."""

    section = "opt_ins"

    time: Text = Field(description="The column of timestamps. Only a later opt-in revokes an opt-out.")
    max_quarantined: Share = Field(default=0.01, description=_MAX_QUARANTINED_DESCRIPTION)
