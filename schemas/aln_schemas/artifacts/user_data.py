"""Which files of an artifact have a row per user. `weights` declares the same for tensors."""

from aln_schemas.artifacts.embeddings import ENTITY_COLUMN, USER_EMBEDDINGS_DIRECTORY
from aln_schemas.artifacts.snapshot import USER_EDGES_DIRECTORY

_USER_DIRECTORIES = sorted({USER_EDGES_DIRECTORY, USER_EMBEDDINGS_DIRECTORY})

# For `Path.glob`: the Parquet files, at any depth of an artifact, in which each row belongs to one user.
USER_FILE_GLOBS = tuple(f"**/{directory}/**/*.parquet" for directory in _USER_DIRECTORIES)
# Each of those files has one of these columns, which holds the user's entity id.
USER_ID_COLUMNS = ("head", ENTITY_COLUMN)
# For `fnmatch`: the bulk of embedding sets and backtests, which the driver seldom needs to download.
USER_EMBEDDING_FILE_PATTERNS = (f"*/{USER_EMBEDDINGS_DIRECTORY}/*",)
