"""Snapshots, models and embeddings: directories that are either complete or absent."""

import json
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from aln_jobs.storage.objects import ObjectStore

ARTIFACT_KINDS = ("snapshots", "models", "vectors")
# S3 has no atomic directory rename. This file is written last, and names the files that belong to the artifact.
_LISTING_FILE = "_listing.json"


class ArtifactStore:
    """Artifacts are addressed by kind, one of `ARTIFACT_KINDS`, and name."""

    def __init__(self, objects: ObjectStore) -> None:
        self._objects = objects

    def get_prefix(self, kind: str, name: str) -> str:
        """Return the artifact's name in the ObjectStore."""
        return f"artifacts/{kind}/{name}"

    def get_uri(self, kind: str, name: str) -> str:
        """Return the artifact's location for Spark."""
        return self._objects.get_uri(self.get_prefix(kind, name))

    def list_artifacts(self, kind: str) -> list[str]:
        """Return the sorted names of the directories of `kind`, including incomplete ones."""
        return self._objects.list_names(f"artifacts/{kind}")

    def has_artifact(self, kind: str, name: str) -> bool:
        """Return whether the artifact is complete."""
        prefix = self.get_prefix(kind, name)
        if self._objects.is_local:
            return (self._objects.local_root / prefix).is_dir()
        return self._objects.find_object(f"{prefix}/{_LISTING_FILE}") is not None

    def get_directory(self, kind: str, name: str, exclude: Sequence[str] = ()) -> Path:
        """Return the artifact's local directory, which may lack the files that match a pattern in `exclude`.

        Call `upload_artifact` after writing to it.
        """
        prefix = self.get_prefix(kind, name)
        for file_name in self._read_listing(prefix):
            if not any(fnmatch(file_name, pattern) for pattern in exclude):
                self._objects.download_file(f"{prefix}/{file_name}")
        return self._objects.local_root / prefix

    def upload_artifact(self, kind: str, name: str) -> None:
        """Store the new and changed files of the local directory, and delete the leftovers of failed uploads."""
        if self._objects.is_local:
            return
        prefix = self.get_prefix(kind, name)
        directory = self._objects.local_root / prefix
        local_names = [str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()]
        for file_name in local_names:
            self._objects.upload_file(f"{prefix}/{file_name}")
        file_names = sorted({*self._read_listing(prefix), *local_names})
        self._write_listing(prefix, file_names)
        for file_name in set(self._list_files(prefix)).difference(file_names, [_LISTING_FILE]):
            self._objects.delete_path(f"{prefix}/{file_name}")

    def rename_artifact(self, kind: str, name: str, new_name: str) -> None:
        """Publish a directory that Spark has written under a temporary `name`."""
        prefix = self.get_prefix(kind, name)
        new_prefix = self.get_prefix(kind, new_name)
        if self._objects.is_local:
            (self._objects.local_root / prefix).rename(self._objects.local_root / new_prefix)
            return
        file_names = self._list_files(prefix)
        with self._objects.translate_errors():
            for file_name in file_names:
                self._objects.client.copy(f"{prefix}/{file_name}", f"{new_prefix}/{file_name}")
        self._write_listing(new_prefix, file_names)
        self._objects.delete_path(prefix)

    def delete_artifact(self, kind: str, name: str) -> None:
        """Delete the artifact if it exists."""
        prefix = self.get_prefix(kind, name)
        if not self._objects.is_local:
            self._objects.delete_path(f"{prefix}/{_LISTING_FILE}")
        self._objects.delete_path(prefix)

    def _list_files(self, prefix: str) -> list[str]:
        objects = self._objects.list_objects(prefix)
        return [metadata["path"].removeprefix(f"{prefix}/") for metadata in objects if metadata["size"]]

    def _read_listing(self, prefix: str) -> list[str]:
        if self._objects.is_local:
            return []
        return list(json.loads(self._objects.read_bytes(f"{prefix}/{_LISTING_FILE}") or "[]"))

    def _write_listing(self, prefix: str, file_names: list[str]) -> None:
        self._objects.write_bytes(f"{prefix}/{_LISTING_FILE}", json.dumps(file_names).encode())
