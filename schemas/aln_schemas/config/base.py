"""The base class and the field types of the configuration models."""

import codecs
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator


class InvalidKeyError(ValueError):
    """Raised by a model validator to attribute an error to `key`, a dotted path relative to that model."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


class ConfigModel(BaseModel):
    """A frozen model that rejects unknown keys and treats null values as absent."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _validate_keys(cls, raw_config: Any) -> Any:
        if not isinstance(raw_config, dict):
            raise ValueError(f"expected a mapping, such as `{next(iter(cls.model_fields))}: ...`")
        for key in raw_config:
            if key not in cls.model_fields:
                matches = get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"Did you mean `{matches[0]}`?" if matches else f"Valid keys: {', '.join(cls.model_fields)}."
                raise InvalidKeyError(str(key), f"unknown key. {hint}")
        return {key: value for key, value in raw_config.items() if value is not None}


def ensure_list(value: Any) -> Any:
    """Wrap `value` in a list unless it is one."""
    return value if isinstance(value, list) else [value]


def _parse_share(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip()[:-1]) / 100
    if isinstance(value, str) and value.strip().isdigit() and int(value) > 1:
        raise ValueError(f"`{value}` is greater than 1. Use a fraction, or a percentage such as {value}%.")
    return value


def _normalize_encoding(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise ValueError(f"`{name}` is not a text encoding. Use a name such as cp1252, cp932 or utf-16.") from None
    return codecs.lookup(name).name.removesuffix("-sig")


Text = Annotated[str, StringConstraints(min_length=1)]
Action = Annotated[str, StringConstraints(min_length=1, to_lower=True)]
Encoding = Annotated[str, AfterValidator(_normalize_encoding)]
Share = Annotated[float, BeforeValidator(_parse_share), Field(ge=0, le=1)]
