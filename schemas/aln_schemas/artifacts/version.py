"""The format version that snapshots, weights files and embedding sets record."""

FORMAT_VERSION = 1
FORMAT_VERSION_KEY = "format_version"
