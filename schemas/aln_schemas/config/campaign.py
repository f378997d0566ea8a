"""The model of a campaign file. The `str()` of rules, lists and exclusions is stored in tables as a reason."""

import math
import re
from datetime import UTC, date, datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Literal, Self

from dateutil.parser import parse
from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from aln_schemas.config.base import Action, ConfigModel, Encoding, InvalidKeyError, Share, Text, ensure_list
from aln_schemas.scorers import DEFAULT_SCORER, SCORER_NAMES

if TYPE_CHECKING:
    _ScorerName = str
else:
    _ScorerName = Literal[SCORER_NAMES]

Conditions = dict[Text, Annotated[list[str], BeforeValidator(ensure_list), Field(min_length=1)]]

# They differ in year, month and day, so a date that lacks any of these parses to two different results.
_DEFAULT_DATES = (datetime(1, 1, 1, tzinfo=UTC), datetime(3, 3, 3, tzinfo=UTC))


class Rule(ConfigModel):
    """Selects the users with an `action` event on the matching items of `service` in the last `days`."""

    service: str = Field(default="", description="The service of the events. Optional if there is only one.")
    action: Annotated[list[Action], BeforeValidator(ensure_list), Field(min_length=1)] = Field(
        description="An action, or a list of actions."
    )
    items: Conditions = Field(
        default={},
        description="Maps an attribute, a genre level or `id` to a value or a list. All conditions must be true, and "
        "values match exactly. By default, all items.",
    )
    days: int | None = Field(
        default=None,
        ge=1,
        le=36_500,
        description="The lookback window in days. The default for seeds is `history_days` if that is set, or else 365. "
        "The default for an exclusion is unlimited.",
    )
    by_value: bool = Field(default=False, description="`true` weights each seed by its spend on the matching items.")

    def __str__(self) -> str:
        items = f" ({format_conditions(self.items)})" if self.items else ""
        days = f" within {self.days} days" if self.days else ""
        return f"{' or '.join(self.action)} in {self.service}{items}{days}"


class ListFile(ConfigModel):
    """Selects the users listed in a file."""

    file: Text = Field(description="The path of a CSV or xlsx file.")
    sheet: Text | None = Field(default=None, description="The worksheet, if the workbook has several candidates.")
    encoding: Encoding = Field(default="utf-8", description="The text encoding, such as `cp1252`, `cp932` or `utf-16`.")
    column: Text | None = Field(
        default=None, description="The column of user ids or email addresses, if it cannot be inferred from its name."
    )
    value: Text | None = Field(default=None, description="The column of seed weights.")
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal separator, if all numbers in the file are ambiguous, such as 1,234."
    )

    def __str__(self) -> str:
        return ", ".join(filter(None, [f"listed in {self.file}", self.sheet, self.column]))


class OtherCampaign(ConfigModel):
    """Selects the audience of another campaign on the same as-of date."""

    campaign: Text = Field(description="The campaign's file name, without `.yaml`.")

    def __str__(self) -> str:
        return f"in the audience of {self.campaign}"


def _get_selector_tag(selector: object) -> str:
    if isinstance(selector, ConfigModel):
        selector = vars(selector)
    yaml_keys = selector if isinstance(selector, dict) else {}
    if "file" in yaml_keys:
        return "<file>"
    return "<campaign>" if "campaign" in yaml_keys else "<rule>"


def _get_seeds_tag(selector: object) -> str:
    # A campaign cannot be a seed source. Validating it as a rule reports `campaign` as an unknown key.
    return "<file>" if _get_selector_tag(selector) == "<file>" else "<rule>"


_TaggedRule = Annotated[Rule, Tag("<rule>")]
_TaggedListFile = Annotated[ListFile, Tag("<file>")]
_TaggedCampaign = Annotated[OtherCampaign, Tag("<campaign>")]
Seeds = Annotated[_TaggedRule | _TaggedListFile, Discriminator(_get_seeds_tag)]
Exclusion = Annotated[_TaggedRule | _TaggedListFile | _TaggedCampaign, Discriminator(_get_selector_tag)]


def _parse_date(raw_value: object) -> object:
    """Parse a complete date in any format whose day and month order is unambiguous."""
    if not isinstance(raw_value, str):
        return raw_value
    if re.match(r"\d{4}", raw_value):
        day_first_options = [False]
    elif "." in raw_value:
        day_first_options = [True]
    else:
        day_first_options = [True, False]
    try:
        (parsed_date,) = {
            parse(raw_value, default=default, dayfirst=is_day_first).date()
            for is_day_first in day_first_options
            for default in _DEFAULT_DATES
        }
    except (ValueError, OverflowError):
        raise ValueError(f"`{raw_value}` is not a complete, unambiguous date. Use the format 2026-03-01.") from None
    return parsed_date


class Campaign(ConfigModel):
    """The contents of `campaigns/NAME.yaml`."""

    seeds: Seeds = Field(
        description="A rule or a list. It needs ten known users, or a list of at least ten users of whom more than "
        "half are known."
    )
    size: str = Field(
        description="A user count, or a percentage of the eligible users such as `5%`, rounded up. The audience has "
        "exactly this size after all filters, or the shortfall is reported."
    )
    min_score: float | None = Field(default=None, description="Excludes users with a lower score.")
    past_customers: bool = Field(
        default=False,
        description="`true` includes users who matched the seed rule before its `days` window. Seeds are always "
        "excluded.",
    )
    only: Conditions = Field(
        default={},
        description="Maps a user attribute to a value or a list. All conditions must be true, and values match "
        "exactly.",
    )
    exclude: Annotated[list[Exclusion], BeforeValidator(ensure_list)] = Field(
        default=[], description="Rules, lists and other campaigns whose users are excluded."
    )
    holdout: Share = Field(default=0.0, description="The share of the audience in the holdout, such as `10%`.")
    goal: Rule | None = Field(
        default=None,
        description="The rule that defines a conversion for `aln lift`. By default the seed rule, or else any "
        "conversion.",
    )
    start: Annotated[date, BeforeValidator(_parse_date)] | None = Field(
        default=None, description="The first as-of date on which the campaign is scored."
    )
    end: Annotated[date, BeforeValidator(_parse_date)] | None = Field(
        default=None, description="The last as-of date. After it, the campaign is removed from `current_audiences`."
    )
    scorer: _ScorerName = Field(default=DEFAULT_SCORER, description="The scorer that ranks the users.")

    @field_validator("size")
    @classmethod
    def _normalize_size(cls, size: str) -> str:
        if re.fullmatch(r"[1-9]\d*|[1-9]\d{0,2}([,_ ]\d{3})+", size):
            return re.sub(r"\D", "", size)
        if parse_percentage(size):
            return size.replace(" ", "")
        raise ValueError(f"`{size}` is neither a user count, such as 50000, nor a percentage up to 100%, such as 5%.")

    @model_validator(mode="after")
    def _validate_holdout_and_dates(self) -> Self:
        if self.holdout == 1:
            raise InvalidKeyError("holdout", "100% leaves no user to contact. Use a smaller share, such as 10%.")
        if self.start and self.end and self.end < self.start:
            raise InvalidKeyError("end", f"{self.end} is before `start`, {self.start}.")
        return self

    def get_requested_size(self, eligible_count: int) -> int:
        """Return `size` as a user count. A percentage is rounded up, so a small population does not give zero."""
        share = parse_percentage(self.size)
        return math.ceil(share * eligible_count) if share else int(self.size)

    def is_active_on(self, day: date) -> bool:
        """Return whether `day` is between `start` and `end`, inclusive."""
        return (self.start or day) <= day <= (self.end or day)

    @property
    def excluded_campaigns(self) -> list[str]:
        """The names of the campaigns whose audiences this campaign excludes."""
        return [exclusion.campaign for exclusion in self.exclude if isinstance(exclusion, OtherCampaign)]


def parse_percentage(text: str) -> Fraction | None:
    """Parse a percentage such as `5%` into a fraction. Return None unless it is above 0% and at most 100%."""
    match = re.fullmatch(r"(\d*\.?\d+) ?%", text)
    return Fraction(match[1]) / 100 if match and 0 < float(match[1]) <= 100 else None


def format_conditions(conditions: Conditions) -> str:
    """Format conditions as `brand a or b, color red`."""
    return ", ".join(f"{name} {' or '.join(values)}" for name, values in conditions.items())
