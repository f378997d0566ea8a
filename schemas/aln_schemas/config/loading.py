"""Parses a YAML file into a configuration model, with errors that name the file and the key."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from aln_schemas.config.base import ConfigModel, InvalidKeyError
from aln_schemas.errors import SettingsError


class _StringScalarLoader(yaml.SafeLoader):
    """Loads scalars as strings, which preserves `007` and `NO`, and rejects duplicate keys."""

    yaml_implicit_resolvers = {
        first_character: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        yaml_keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in yaml_keys[:index]:
                raise yaml.MarkedYAMLError(problem=f"duplicate key `{key.value}`", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def load_config[Model: ConfigModel](model: type[Model], root: Path, file: str) -> Model:
    """Parse and validate `file`, a path relative to the workspace directory `root`.

    Raises:
        SettingsError: The file is unreadable or invalid. The message has one line per invalid setting.
    """
    try:
        return model.model_validate(yaml.load((root / file).read_bytes(), _StringScalarLoader) or {})
    except OSError as error:
        raise SettingsError(f"{file}: {error.strerror} in {root}.", file=file) from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "\\t" in str(error.problem) else ""
        raise SettingsError(f"{file}{line}: {error.problem}.{hint}", file=file) from None
    except yaml.YAMLError:
        raise SettingsError(f"{file} is not UTF-8 text. Save it as UTF-8.", file=file) from None
    except ValidationError as error:
        message = "\n".join(f"{file}: {_format_error(details)}" for details in error.errors())
        raise SettingsError(message, file=file, key=_get_error_key(error.errors()[0]) or None) from None


def _get_error_key(details: ErrorDetails) -> str:
    # A location in angle brackets is the tag of a union member, not a key.
    path = [str(location) for location in details["loc"] if not str(location).startswith("<")]
    if isinstance(cause := details.get("ctx", {}).get("error"), InvalidKeyError):
        path.append(cause.key)
    return ".".join(path)


def _format_error(details: ErrorDetails) -> str:
    key = _get_error_key(details)
    if details["type"] == "missing":
        return f"`{key}` is required."
    message = details["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
