"""Determines which raw files an ingest must read. Imports no PySpark."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from aln_jobs.ingestion.files.discovery import RawFile, list_files
from aln_schemas.config.sources import Source
from aln_schemas.config.workspace import Workspace
from aln_schemas.errors import RunError, SettingsError
from aln_schemas.fingerprint import compute_fingerprint
from aln_schemas.tables import ALIASES, CONSENTS, CONTACTS, EVENT_DAYS, EVENTS, ITEMS, LINKS, USERS
from aln_schemas.tables.table import Table

type LoadRow = dict[str, Any]  # a row of `loads`

INFERRED_FORMATS_GROUP = "habits"  # the stored name of the state group
# The tables that each section writes. Their ids enter the mapping hash in this order, so recreating one reloads it.
SECTION_TABLES: dict[str, tuple[Table, ...]] = {
    "events": (EVENTS, EVENT_DAYS),
    "items": (ITEMS,),
    "users": (USERS, CONTACTS),
    "identities": (LINKS, ALIASES),
    "opt_outs": (CONSENTS,),
    "opt_ins": (CONSENTS,),
}
_UNHASHED_OPTIONS = {"path", "max_quarantined", "max_quiet_days", "sensitive"}  # they do not affect the parsed rows


class MissingOptOutsError(RunError):
    """An opt-out source has no file, so consent cannot be applied."""

    def __init__(self, source_key: str, path: str) -> None:
        super().__init__(
            f"{source_key}: there is no file at {path}. "
            "Nothing is published or exported until the opt-outs can be read."
        )
        self.source_key = source_key
        self.path = path


class NoDataFilesError(SettingsError):
    """A source that was never loaded has no file."""

    def __init__(self, source_key: str, path: str) -> None:
        key = f"{source_key}.path"
        super().__init__(f"aln.yaml: {key}: there are no data files at {path}.", file="aln.yaml", key=key)
        self.source_key = source_key
        self.path = path


@dataclass(frozen=True)
class LoadHistory:
    """The state of a lake that planning depends on. The default represents no lake.

    Attributes:
        loads: The rows of `loads`.
        table_ids: The ids of each section's `SECTION_TABLES`.
        inferred_formats: The entries of the state group `INFERRED_FORMATS_GROUP`, by name within the group.
    """

    loads: Sequence[LoadRow] = ()
    table_ids: Mapping[str, list[str]] = field(default_factory=dict)
    inferred_formats: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceLoadPlan[S: Source]:
    """The files to read for one source.

    Attributes:
        mapping_hash: A hash of everything but the files that determines the parsed rows; `loads.mapping`.
        previous_loads: The latest load of each of the source's files, by file name.
        inferred_formats: The date order, decimal mark and JSON keys seen so far. Parsing updates it in place.
    """

    section: str
    name: str
    source: S
    mapping_hash: str
    files: list[RawFile]
    previous_loads: dict[str, LoadRow]
    inferred_formats: dict[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        """The source's key in aln.yaml, such as `events.shop`."""
        return f"{self.section}.{self.name}"

    @property
    def formats_entry_name(self) -> str:
        """The state entry that stores `inferred_formats`."""
        return f"{INFERRED_FORMATS_GROUP}/{_compute_formats_key(self.key, self.mapping_hash)}"

    @property
    def is_from_preset(self) -> bool:
        """Whether a preset derives this source from event files, which the event source validates."""
        return bool(self.source.preset) and self.section != "events"

    @property
    def has_loaded_with_mapping(self) -> bool:
        """Whether any file was last loaded with the current mapping."""
        return any(load["mapping"] == self.mapping_hash for load in self.previous_loads.values())

    @property
    def remapped_files(self) -> list[str]:
        """The names of the files that were last loaded with another mapping."""
        loaded_names = (file.name for file in self.files if file.name in self.previous_loads)
        return [name for name in loaded_names if self.previous_loads[name]["mapping"] != self.mapping_hash]

    def is_outdated(self, file: RawFile) -> bool:
        """Return whether `file` is new, or has changed in content or mapping since its last load."""
        load = self.previous_loads.get(file.name)
        return load is None or (load["stamp"], load["mapping"]) != (file.version, self.mapping_hash)


def plan_loads(
    workspace: Workspace, history: LoadHistory, sections: Sequence[str], source_name: str | None = None
) -> list[SourceLoadPlan[Any]]:
    """Return a plan for each source in `sections` that has files to read, or only for `source_name`."""
    full_load_plans = list(iterate_sources(workspace, history, sections, source_name))
    # A reloaded file may have lost events whose only other copy was dropped from another file as a duplicate.
    superseded_loads = [
        (load_plan.previous_loads[file.name], load_plan.source.service)
        for load_plan in full_load_plans
        for file in load_plan.files
        if load_plan.section == "events" and file.name in load_plan.previous_loads and load_plan.is_outdated(file)
    ]
    load_plans = []
    for load_plan in full_load_plans:
        if load_plan.section == "events":
            service_loads = [load for load, service in superseded_loads if service == load_plan.source.service]
            files = [
                file
                for file in load_plan.files
                if load_plan.is_outdated(file)
                or _has_overlapping_duplicates(load_plan.previous_loads[file.name], service_loads)
            ]
        elif load_plan.is_from_preset:
            files = list(filter(load_plan.is_outdated, load_plan.files))
        else:  # several files may contribute values to one id, so all are read if any has changed
            files = load_plan.files if any(map(load_plan.is_outdated, load_plan.files)) else []
        if files:
            load_plans.append(replace(load_plan, files=files))
    return load_plans


def iterate_sources(
    workspace: Workspace, history: LoadHistory, sections: Sequence[str], source_name: str | None = None
) -> Iterator[SourceLoadPlan[Any]]:
    """Yield a plan with all files, outdated or not, for each source in `sections`, or only for `source_name`."""
    config = workspace.config
    loads = sorted(history.loads, key=lambda load: load["load"])
    for section in sections:
        for name, source in getattr(config, section).items():
            if source_name not in (None, name):
                continue
            key = f"{section}.{name}"
            is_required = section == "opt_outs" and not source.preset
            previous_loads = {
                load["file"]: load for load in loads if (load["section"], load["source"]) == (section, name)
            }
            files = list_files(workspace.root, source.path, source.encoding, strict=is_required)
            if not files and is_required:
                raise MissingOptOutsError(key, source.path)
            if not files and not previous_loads:
                raise NoDataFilesError(key, source.path)
            mapping_json = source.model_dump_json(exclude=_UNHASHED_OPTIONS, exclude_defaults=True)
            mapping_hash = compute_fingerprint(mapping_json, config.timezone, history.table_ids.get(section))
            inferred_formats = dict(history.inferred_formats.get(_compute_formats_key(key, mapping_hash), {}))
            yield SourceLoadPlan(section, name, source, mapping_hash, files, previous_loads, inferred_formats)


def _compute_formats_key(source_key: str, mapping_hash: str) -> str:
    return compute_fingerprint(source_key, mapping_hash)


def _has_overlapping_duplicates(load: LoadRow, superseded_loads: list[LoadRow]) -> bool:
    """Return whether `load` dropped duplicates and its time range overlaps one of `superseded_loads`."""
    return load["duplicate"] > 0 and any(
        other["first_time"] and other["first_time"] <= load["last_time"] and load["first_time"] <= other["last_time"]
        for other in superseded_loads
    )
