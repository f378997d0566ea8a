"""The lake's files, in a local directory or on S3. S3 credentials and the endpoint come from AWS_* variables."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING
from uuid import uuid4

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store
from pyarrow import fs

from aln_schemas.artifacts.files import delete_path
from aln_schemas.errors import RunError

if TYPE_CHECKING:
    from obstore import ObjectMeta

_SIDE_FILE_NAME = re.compile(r"\..+\.crc|.+#\d+")


@cache
def _get_download_root() -> TemporaryDirectory[str]:
    """Downloads last no longer than the process, so that no copy outlives an erasure."""
    return TemporaryDirectory(prefix="aln-")


class ObjectStore:
    """Objects under a root directory or `s3a://` URL. Names are relative to it, and separated by `/`."""

    def __init__(self, location: Path | str) -> None:
        self.is_local = isinstance(location, Path)
        self._root_uri = str(location).rstrip("/")
        # The lake itself if it is local, and otherwise a cache of the downloaded objects.
        self.local_root = Path(location) if self.is_local else Path(_get_download_root().name, uuid4().hex)
        self._synced_times: dict[Path, int] = {}  # each cached file's modification time when it last matched S3

    @cached_property
    def client(self) -> LocalStore | S3Store:
        return LocalStore(self.local_root, mkdir=True) if self.is_local else S3Store.from_url(self._root_uri)

    def get_uri(self, name: str = "") -> str:
        """Return the location of `name` for Spark and `deltalake`."""
        return f"{self._root_uri}/{name}".rstrip("/")

    def get_filesystem(self, prefix: str) -> fs.FileSystem:
        """Return an Arrow file system whose root is `prefix`."""
        if self.is_local:
            return fs.SubTreeFileSystem(self.get_uri(prefix), fs.LocalFileSystem())
        s3 = fs.S3FileSystem(endpoint_override=os.environ.get("AWS_ENDPOINT_URL"), region=os.environ.get("AWS_REGION"))
        return fs.SubTreeFileSystem(self.get_uri(prefix).partition("://")[2], s3)

    def read_bytes(self, name: str) -> bytes | None:
        """Return the content of `name`, or None if it does not exist."""
        with self.translate_errors(), suppress(FileNotFoundError):
            return None if self._is_missing else bytes(self.client.get(name).bytes())
        return None

    def write_bytes(self, name: str, content: bytes) -> None:
        """Create or replace `name` atomically."""
        with self.translate_errors():
            self.client.put(name, content)

    def list_names(self, prefix: str) -> list[str]:
        """Return the sorted base names of the objects and directories directly under `prefix`."""
        if self._is_missing:
            return []
        with self.translate_errors():
            listing = self.client.list_with_delimiter(prefix or None)
        paths = [*listing["common_prefixes"], *(metadata["path"] for metadata in listing["objects"])]
        return sorted(path.rpartition("/")[2] for path in paths)

    def list_objects(self, prefix: str) -> list["ObjectMeta"]:
        """Return the metadata of every object under the directory `prefix`."""
        with self.translate_errors():
            return [] if self._is_missing else list(self.client.list(prefix or None).collect())

    def find_object(self, name: str) -> "ObjectMeta | None":
        """Return the metadata of the object `name`, or None if it does not exist."""
        with self.translate_errors(), suppress(FileNotFoundError):
            return self.client.head(name) if name and not self._is_missing else None
        return None

    def download_file(self, name: str) -> Path:
        """Return a local path with the content of `name`."""
        path = self.local_root / name
        if not self.is_local and path not in self._synced_times:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self.translate_errors(), path.open("wb") as file:
                file.writelines(self.client.get(name).stream())
            self._synced_times[path] = path.stat().st_mtime_ns
        return path

    def upload_file(self, name: str) -> None:
        """Store the file `name` of `local_root`, if it is new or has changed since its download."""
        path = self.local_root / name
        if not self.is_local and self._synced_times.get(path) != path.stat().st_mtime_ns:
            with self.translate_errors():
                self.client.put(name, path)
            self._synced_times[path] = path.stat().st_mtime_ns

    def delete_path(self, name: str) -> None:
        """Delete the object `name`, or every object under the directory `name`."""
        if not self.is_local:
            metadata = self.find_object(name)
            objects = [metadata] if metadata else self.list_objects(name)
            with self.translate_errors():
                self.client.delete([metadata["path"] for metadata in objects])
        self._delete_local_path(name)

    def delete_side_files(self, prefix: str) -> None:
        """Delete the files under a local `prefix` that no vacuum sees. The caller must hold the write lock.

        These are Hadoop's checksums, which go stale when `deltalake` replaces a file, and the partial files that
        `deltalake` leaves if it is killed.
        """
        for path in (self.local_root / prefix).rglob("*") if self.is_local else ():
            if _SIDE_FILE_NAME.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def clear_downloads(self) -> None:
        """Free the local disk space of downloaded objects."""
        if not self.is_local:
            self._delete_local_path("")

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the client's exceptions to RunError."""
        try:
            yield
        except BaseError as error:
            hint = "" if self.is_local else "\nCheck the AWS_* variables."
            raise RunError(f"{self._root_uri} cannot be accessed: {str(error).splitlines()[0]}{hint}") from None

    @property
    def _is_missing(self) -> bool:
        """Reading must not create the root directory, as `client` does."""
        return self.is_local and not self.local_root.exists()

    def _delete_local_path(self, name: str) -> None:
        delete_path(self.local_root / name)
        self._synced_times = {path: time for path, time in self._synced_times.items() if path.exists()}
