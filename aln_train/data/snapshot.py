"""Reads a snapshot's files. `aln_schemas.artifacts.snapshot` declares the format."""

import json
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from aln_schemas.artifacts.snapshot import (
    CATALOG_EDGES_DIRECTORY,
    MANIFEST_FILE,
    USER_EDGES_DIRECTORY,
    SnapshotManifest,
    get_shard_directory,
)
from aln_schemas.artifacts.version import FORMAT_VERSION, FORMAT_VERSION_KEY
from aln_train.errors import CorruptSnapshotError, FormatVersionError, TrainingError


@dataclass(frozen=True)
class Snapshot:
    """A snapshot directory, or a backdated view of one."""

    directory: Path
    manifest: SnapshotManifest
    is_backdated: bool = False

    @classmethod
    def open(cls, directory: Path) -> Self:
        """Read the manifest, and check the files' row counts against it."""
        manifest = _read_manifest(directory)
        _validate_edge_count(directory, USER_EDGES_DIRECTORY, manifest.user_edge_count)
        _validate_edge_count(directory, CATALOG_EDGES_DIRECTORY, manifest.catalog_edge_count)
        return cls(directory, manifest)

    def backdate(self, as_of: date, shard_count: int) -> Self:
        """Return a view of the first `shard_count` shards that excludes the events from `as_of` on."""
        manifest = self.manifest
        if as_of > manifest.as_of:
            raise TrainingError(f"{self.directory} is as of {manifest.as_of}, and cannot be backdated to {as_of}.")
        shard_count = min(shard_count, manifest.shard_count)
        backdated_manifest = replace(
            manifest,
            name=f"{manifest.name}@{as_of}",
            as_of=as_of,
            shard_count=shard_count,
            user_edge_count=manifest.user_edge_count * shard_count // manifest.shard_count,
        )
        return replace(self, manifest=backdated_manifest, is_backdated=True)

    def read_catalog_edges(self) -> pa.Table:
        """Read the edges that start at an item or a genre."""
        return self._read_edges(self.directory / CATALOG_EDGES_DIRECTORY, None)

    def read_user_edges(self, shard_index: int, columns: list[str] | None = None) -> pa.Table | None:
        """Read one shard, or return None if it has no user."""
        shard_directory = self.directory / get_shard_directory(shard_index)
        if not shard_directory.is_dir():
            return None
        if not self.is_backdated:
            return self._read_edges(shard_directory, columns)
        edges = self._read_edges(shard_directory, None)
        # An activity bucket also summarizes the days after the cutoff.
        # "behaviour:" is the stored prefix of the relations from a user to an activity or spend bucket.
        bucket_relations = [name for name in self.manifest.relations if name.startswith("behaviour:")]
        is_bucket = pc.is_in(edges["relation"], pa.array(bucket_relations, pa.string()))
        is_before_cutoff = pc.less(edges["day"], self.manifest.as_of).fill_null(True)
        return edges.filter(pc.and_not(is_before_cutoff, is_bucket))

    def _read_edges(self, directory: Path, columns: list[str] | None) -> pa.Table:
        try:
            files = [pq.ParquetFile(path, read_dictionary=["relation"]) for path in sorted(directory.glob("*.parquet"))]
            return pa.concat_tables(file.read(columns) for file in files)
        except (pa.ArrowException, OSError) as error:
            raise CorruptSnapshotError(self.directory, str(error)) from None


def _read_manifest(directory: Path) -> SnapshotManifest:
    try:
        stored = json.loads((directory / MANIFEST_FILE).read_text())
        if stored[FORMAT_VERSION_KEY] != FORMAT_VERSION:
            raise FormatVersionError(directory, stored[FORMAT_VERSION_KEY])
        return SnapshotManifest.from_dict(stored)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TrainingError(f"{directory} is not a snapshot: its {MANIFEST_FILE} cannot be read ({error}).") from None


def _validate_edge_count(directory: Path, subdirectory: str, expected_count: int) -> None:
    try:
        actual_count = sum(pq.read_metadata(path).num_rows for path in (directory / subdirectory).rglob("*.parquet"))
    except (pa.ArrowException, OSError) as error:
        raise CorruptSnapshotError(directory, str(error)) from None
    if actual_count != expected_count:
        raise CorruptSnapshotError(directory, f"{subdirectory}/ has {actual_count:,} edges, not {expected_count:,}")
