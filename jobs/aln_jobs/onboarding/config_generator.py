"""A commented aln.yaml for the files in a folder."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from glob import escape
from pathlib import Path
from typing import Any

import yaml

from aln_jobs.ingestion.files.columns import plain
from aln_jobs.ingestion.files.discovery import RawFile, list_files
from aln_jobs.onboarding.column_inference import Guess, guess, identifier
from aln_jobs.onboarding.sample import sample_of
from aln_schemas.config.workspace import SECTIONS
from aln_schemas.errors import AlnError, SettingsError

_GLANCE, _CLOSE_LOOK = 200, 5000  # rows
_NOT_SOURCES = {"lake", "seeds"}
_FIRST_SERVICE = "shop"
_HEAD = """\
# Drafted by `aln init`. Read the lines marked CHECK, then run `aln check`.
timezone: UTC  # CHECK: where a day starts, and how a time without a zone is read, such as Europe/London
"""


@dataclass
class _Source:
    name: str
    path: str
    guess: Guess
    items: set[str]  # the ids in its sample
    service: str | None = None


def draft(root: Path, folder: Path) -> str:
    files = [file for file in list_files(root, str(folder), quietly=True) if not _is_own(file, root, folder)]
    sources, left_out = list[_Source](), list[str]()
    for group in _alike(files, left_out):
        for path, own in _paths(root, group):
            sample = sample_of(own, _CLOSE_LOOK)
            if found := guess(own.name, sample):
                items = set(map(str, sample.get(found.mapping.get("item", ""), ())))
                sources.append(_Source(_name(path, folder), path, found, items))
    notes = [f"# Left out: {' '.join(reason.split())}" for reason in left_out]
    if not any(source.guess.section == "events" for source in sources):
        need = "Events need a column each for the user, the item and the time; docs/data.md shows how to name them."
        raise SettingsError("\n".join([f"No file in {folder} was recognised as events. {need}", *left_out]))
    _assign_services(sources)
    sections = (line for section in SECTIONS for line in _section(section, sources))
    return "\n".join([_HEAD.rstrip(), *sections, *(["", *notes] if notes else [])]) + "\n"


def _is_own(file: RawFile, root: Path, folder: Path) -> bool:
    """What a workspace keeps beside its sources."""
    return folder == root and Path(file.name).parts[0] in _NOT_SOURCES


def _alike(files: list[RawFile], left_out: list[str]) -> list[list[RawFile]]:
    groups = defaultdict(list)
    for file in files:
        try:
            sample = sample_of(file, _GLANCE)
        except AlnError as error:
            left_out.append(str(error))
            continue
        if found := guess(file.name, sample):
            roles = [plain(str(found.mapping.get(role))) for role in ("preset", "user", "item", "time", "value")]
            # Catalogues with the same columns may well be of different services.
            groups[found.section, *roles, file.path.parent if found.section == "items" else None].append(file)
        else:
            left_out.append(f"{file.name} has no column that is named like a user's or an item's id.")
    return list(groups.values())


def _paths(root: Path, group: list[RawFile]) -> list[tuple[str, RawFile]]:
    """A folder or a glob if one names just these files, so that later ones are found too; or else each file."""
    names = [file.name for file in group]
    folder = os.path.commonpath([str(Path(name).parent) for name in names])
    stem = os.path.commonprefix(names).rstrip("0123456789-_")  # noqa: RUF071
    while Path(folder).name.isdigit():  # next year's files will be in a folder beside this one
        folder = str(Path(folder).parent)
    patterns = [f"{folder}/"] * bool(folder.strip(".")) + [f"{escape(stem)}*{group[0].path.suffix}"] * (len(group) > 1)
    for pattern in patterns:
        if list_files(root, pattern, quietly=True) == group:
            return [(pattern, group[0])]
    return [(file.name, file) for file in group]


def _name(path: str, folder: Path) -> str:
    return identifier(Path(path).name.partition(".")[0].rstrip("*") or Path(path).parent.name or folder.name)


def _assign_services(sources: list[_Source]) -> None:
    """Sources that name their items alike, or share some, are of one service."""
    logs = [source for source in sources if source.guess.section == "events"]

    def kinship(one: _Source, other: _Source) -> tuple[int, bool]:
        columns = {plain(source.guess.mapping.get("item", "")) for source in (one, other)}
        return len(one.items & other.items), len(columns) == 1

    for at, log in enumerate(logs):
        kin = next((earlier for earlier in logs[:at] if any(kinship(log, earlier))), None)
        log.service = kin.service if kin else log.name
    if len({log.service for log in logs}) == 1:
        for log in logs:
            log.service = _FIRST_SERVICE
    for source in sources:
        if source.guess.section in ("items", "identities"):
            source.service = max(logs, key=lambda log: (log.name in source.name, kinship(source, log))).service


def _section(section: str, sources: list[_Source]) -> Iterator[str]:
    names: list[str] = []
    for source in (source for source in sources if source.guess.section == section):
        yield from [] if names else ["", f"{section}:"]
        names.append(source.name)
        yield f"  {_written(source.name + (f'_{len(names)}' if names.count(source.name) > 1 else ''))}:"
        notes = {"service": "sources that share item ids share a service"} | source.guess.notes
        for key, value in ({"service": source.service, "path": source.path} | source.guess.mapping).items():
            note = f"  # {json.dumps(notes[key], ensure_ascii=False)[1:-1]}" if key in notes else ""
            yield from [f"    {key}: {_written(value)}{note}"] if value else []


def _written(value: Any) -> str:
    """On one line, and quoted where YAML needs it."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**30).strip()[
        1:-1
    ]
