"""Expansion of a source's `path` into raw files, on a local disk or on S3."""

import glob
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from deltalake import DeltaTable
from deltalake.exceptions import DeltaError

from aln_jobs.ingestion.files.errors import RawFileError

if TYPE_CHECKING:
    from aln_jobs.storage.objects import ObjectStore

logger = logging.getLogger(__name__)

type FileFormat = Literal["csv", "json", "parquet", "delta"]

_IGNORED_PREFIXES = (".", "~$", "_temporary", "_SUCCESS")  # hidden files, and auxiliary files of Office and Spark
_FORMATS_BY_SUFFIX: dict[str, FileFormat] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".txt": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
}


@dataclass(frozen=True)
class RawFile:
    """An input file or Delta table.

    Attributes:
        name: The path relative to the workspace if the file is inside it, else the absolute path or URI.
        location: The local path or S3 URI.
        version: A string that changes with the content. It is stored in `loads.stamp`.
    """

    name: str
    location: Path | str
    format: FileFormat
    version: str
    encoding: str = "utf-8"

    @cached_property
    def path(self) -> Path:
        """The local path. A file on S3 is downloaded on first access."""
        if isinstance(self.location, Path):
            return self.location
        bucket, key = _open_bucket(self.location)
        return bucket.download_file(key)

    @property
    def is_gzip(self) -> bool:
        return self.name.lower().endswith(".gz")


class _ListingEntry(NamedTuple):
    name: str
    location: Path | str
    size: int = 0
    revision: int | str | None = None  # modification time or ETag; None for a Delta table


def list_files(
    root: Path, pattern: str, encoding: str = "utf-8", *, strict: bool = False, quiet: bool = False
) -> list[RawFile]:
    """List the non-empty data files and Delta tables that `pattern` selects, sorted by name.

    Args:
        root: The directory that a relative `pattern` is resolved against.
        pattern: A file, directory or glob, local or on S3.
        encoding: The text encoding of the files.
        strict: Raise for an empty file or an unsupported suffix, instead of skipping the file.
        quiet: Log no warning for an unsupported suffix.
    """
    entries = _list_s3_entries(pattern) if "://" in pattern else _list_local_entries(root, pattern)
    supported_suffixes = ", ".join(_FORMATS_BY_SUFFIX)
    files = []
    for name, location, size, revision in sorted(entries):
        if revision is None:
            files.append(RawFile(name, location, "delta", _read_delta_version(location, name)))
            continue
        file_format = _FORMATS_BY_SUFFIX.get(Path(name.lower().removesuffix(".gz")).suffix)
        if strict and (file_format is None or not size):
            cause = "is empty and has no header" if file_format else f"has none of the suffixes {supported_suffixes}"
            raise RawFileError(name, f"{cause}, so it cannot be read. Save it again as CSV, or remove it.")
        if file_format is None and not quiet:
            logger.warning("  %s is skipped: only %s files are read, plain or .gz", name, supported_suffixes)
        elif file_format and size:
            files.append(RawFile(name, location, file_format, f"{size}@{revision}", encoding))
    return files


def _list_local_entries(root: Path, pattern: str) -> set[_ListingEntry]:
    literal_path = root / Path(pattern).expanduser()
    glob_matches = glob.glob(str(Path(pattern).expanduser()), root_dir=root, recursive=True)  # noqa: PTH207
    prefix_length = len(_get_literal_prefix(literal_path.parts))
    matches = [root / match for match in glob_matches if not _is_ignored((root / match).parts[prefix_length:])]
    entries = set()
    for match in [literal_path] if literal_path.exists() else matches:
        for path in _walk_data_paths(match):
            name = str(path.relative_to(root) if path.is_relative_to(root) else path)
            stat = path.stat()
            if path.is_dir():
                entries.add(_ListingEntry(name, path))
            else:
                entries.add(_ListingEntry(name, path, stat.st_size, stat.st_mtime_ns))
    return entries


def _list_s3_entries(pattern: str) -> set[_ListingEntry]:
    """Select the objects that `_list_local_entries` would select from the same directory tree."""
    bucket, key = _open_bucket(pattern.replace("s3://", "s3a://", 1).rstrip("/"))
    prefix = segments = key.split("/") if key else []
    objects = bucket.list_objects(key)
    if not objects and (exact_match := bucket.find_object(key)):
        objects = [exact_match]
    if not objects and (prefix := _get_literal_prefix(segments)) != segments:
        listing = bucket.list_objects("/".join(prefix))
        objects = [metadata for metadata in listing if _is_glob_match(metadata["path"].split("/"), segments)]
    objects = [metadata for metadata in objects if not _is_ignored(metadata["path"].split("/")[len(prefix) :])]
    table_keys = {
        metadata["path"].partition("/_delta_log/")[0] for metadata in objects if "/_delta_log/" in metadata["path"]
    }
    table_prefixes = tuple(f"{table_key}/" for table_key in table_keys)
    entries = {_ListingEntry(uri, uri) for uri in map(bucket.get_uri, table_keys)}
    for metadata in objects:
        if not metadata["path"].startswith(table_prefixes):
            uri = bucket.get_uri(metadata["path"])
            entries.add(_ListingEntry(uri, uri, metadata["size"], metadata["e_tag"]))
    return entries


def _get_literal_prefix(segments: Sequence[str]) -> list[str]:
    return list(takewhile(lambda segment: not glob.has_magic(segment), segments))


def _is_ignored(segments: Sequence[str]) -> bool:
    return any(segment.startswith(_IGNORED_PREFIXES) for segment in segments)


def _is_glob_match(path: Sequence[str], pattern: Sequence[str]) -> bool:
    """Return whether the `pattern` segments match `path` or one of its parents. Only `**` spans several segments."""
    if not pattern or not path:
        return not pattern
    if pattern[0] == "**":
        return _is_glob_match(path, pattern[1:]) or _is_glob_match(path[1:], pattern)
    return fnmatchcase(path[0], pattern[0]) and _is_glob_match(path[1:], pattern[1:])


def _open_bucket(uri: str) -> tuple["ObjectStore", str]:
    """Return the bucket of an S3 URI, and the key within it."""
    from aln_jobs.storage.objects import ObjectStore

    scheme, _, bucket_name, *key_segments = uri.split("/")
    return ObjectStore(f"{scheme}//{bucket_name}"), "/".join(key_segments)


def _walk_data_paths(path: Path) -> Iterator[Path]:
    """Yield the files and Delta table directories at or under `path`."""
    if path.is_file() or (path / "_delta_log").is_dir():
        yield path
    elif path.is_dir():
        for child in path.iterdir():
            if not child.name.startswith(_IGNORED_PREFIXES):
                yield from _walk_data_paths(child)


def _read_delta_version(location: Path | str, name: str) -> str:
    try:
        table = DeltaTable(location)
    except DeltaError as error:
        raise RawFileError(name, f"cannot be read as a Delta table: {error}") from None
    return f"{table.metadata().id}@{table.version()}"
