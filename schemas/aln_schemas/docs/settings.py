"""Prints docs/settings.md from the declarations."""

from collections.abc import Iterator
from typing import Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from aln_schemas.config import campaign, sources
from aln_schemas.config.loading import Settings
from aln_schemas.config.training import Training
from aln_schemas.config.workspace import Retention, WorkspaceSettings

_INTRODUCTION = """\
# Settings

<!-- Written by `make docs`, from schemas/aln_schemas/settings. -->

Every key of `aln.yaml` and of a campaign's file. [Your own data](data.md) and [Campaigns](campaigns.md) have examples.
Where a key names a column, `a.b` and `items[].sku` reach into nested data.
"""
SECTIONS: dict[str, type[Settings]] = {
    "aln.yaml": WorkspaceSettings,
    "Every source": sources.Source,
    "events": sources.EventSource,
    "An action from a column": sources.ActionColumn,
    "items": sources.ItemSource,
    "users": sources.UserSource,
    "identities": sources.IdentitySource,
    "opt_outs": sources.ConsentSource,
    "opt_ins": sources.OptInSource,
    "training": Training,
    "retention": Retention,
    "A campaign": campaign.Campaign,
    "A rule": campaign.Rule,
    "A list": campaign.ListFile,
    "Another campaign": campaign.OtherCampaign,
}


def page() -> str:
    return "\n".join([_INTRODUCTION, *("\n".join(_section(*pair)) for pair in SECTIONS.items())])


def _section(title: str, kind: type[Settings]) -> Iterator[str]:
    yield from (f"## {title}", "", "| key | default | meaning |", "| --- | --- | --- |")
    shared = sources.Source.model_fields if sources.Source in kind.mro()[1:] else {}
    for key, field in kind.model_fields.items():
        if key not in shared or shared[key].default != field.default:
            choices = ", ".join(f"`{choice}`" for choice in _choices(field.annotation))
            yield f"| `{key}` | {_default(field)} | {field.description}{choices and f' One of: {choices}.'} |"
    yield ""


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if isinstance(field.default, bool):
        return f"`{str(field.default).lower()}`"
    return f"`{field.default}`" if isinstance(field.default, str | int | float) and field.default != "" else ""


def _choices(kind: object) -> list[str]:
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return [choice for part in get_args(kind) for choice in _choices(part)]


if __name__ == "__main__":
    print(page(), end="")
