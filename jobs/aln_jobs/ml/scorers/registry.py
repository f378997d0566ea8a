"""Loads the scorers declared in `aln_schemas.scorers`. Imports are lazy: XGBoost and scikit-learn are slow to load."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from aln_schemas.artifacts.model import get_ranker_file_name
from aln_schemas.scorers import get_scorer_spec

if TYPE_CHECKING:
    from aln_jobs.ml.data.embeddings import EmbeddingSet
    from aln_jobs.ml.data.users import UserBatch
    from aln_jobs.ml.scorers.base import Scorer


def get_ranker_path(model_directory: Path, ranker_name: str) -> Path:
    """Return the path of a trained ranker."""
    return model_directory / get_ranker_file_name(ranker_name)


def has_scorer_artifacts(scorer_name: str, embeddings_directory: Path, model_directory: Path) -> bool:
    """Return whether the scorer's embedding set exists, and its trained ranker if it needs one."""
    spec = get_scorer_spec(scorer_name)
    if not (embeddings_directory / spec.embedding_set).is_dir():
        return False
    return not spec.needs_ranker or get_ranker_path(model_directory, scorer_name).exists()


def load_scorer(
    scorer_name: str, embeddings: "EmbeddingSet", sample: "UserBatch", model_directory: Path
) -> "Scorer[Any]":
    """Import and call the scorer's loader. `ScorerInputs` describes the arguments."""
    from aln_jobs.ml.scorers.base import ScorerInputs

    loader = resolve_name(get_scorer_spec(scorer_name).loader)
    scorer: Scorer[Any] = loader(ScorerInputs(scorer_name, embeddings, sample, model_directory))
    return scorer
