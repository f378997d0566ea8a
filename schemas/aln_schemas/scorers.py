"""The scorer registry. To add a scorer, write a module with a loader function and add a `ScorerSpec` here.

This module depends only on the standard library, so that config validation and planning load no ML library.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from aln_schemas.artifacts.training import TrainerScorer

DEFAULT_SCORER = "ranker"
DEFAULT_EMBEDDING_SET = TrainerScorer.GCN.value


@dataclass(frozen=True)
class ScorerSpec:
    """Declares a scorer and the artifacts that it needs.

    Attributes:
        name: The value of `scorer` in a campaign file.
        loader: "module:function" of a function from `ScorerInputs` to `Scorer`. It is imported on first use.
        embedding_set: Name of the embedding set that the scorer reads.
        trainer_option: The value of `aln-train --scorer` that prepares its artifacts.
        needs_ranker: Whether it needs a trained ranker, stored as `<name>.json` in the model directory.
        uses_graph_features: Whether that ranker is trained with the features derived from graph embeddings.
    """

    name: str
    loader: str
    embedding_set: str = DEFAULT_EMBEDDING_SET
    trainer_option: TrainerScorer = TrainerScorer.GCN
    needs_ranker: bool = False
    uses_graph_features: bool = True


SCORER_SPECS = (
    ScorerSpec(
        "ranker",
        "aln_jobs.ml.scorers.ranker:load_ranker_scorer",
        trainer_option=TrainerScorer.RANKER,
        needs_ranker=True,
    ),
    ScorerSpec("gcn", "aln_jobs.ml.scorers.similarity:load_gcn_scorer"),
    ScorerSpec(
        "similarity",
        "aln_jobs.ml.scorers.similarity:load_cosine_scorer",
        embedding_set="similarity",
        trainer_option=TrainerScorer.SIMILARITY,
    ),
    ScorerSpec(
        "pkge",
        "aln_jobs.ml.scorers.similarity:load_cosine_scorer",
        embedding_set="pkge",
        trainer_option=TrainerScorer.PKGE,
    ),
    ScorerSpec("xgboost", "aln_jobs.ml.scorers.classifiers:load_xgboost_scorer"),
    ScorerSpec("logistic", "aln_jobs.ml.scorers.classifiers:load_logistic_scorer"),
    ScorerSpec("most_active", "aln_jobs.ml.scorers.most_active:load_most_active_scorer"),
    ScorerSpec(
        "ranker_no_graph",
        "aln_jobs.ml.scorers.ranker:load_ranker_scorer",
        trainer_option=TrainerScorer.RANKER,
        needs_ranker=True,
        uses_graph_features=False,
    ),
)
SCORER_NAMES = tuple(spec.name for spec in SCORER_SPECS)
RANKER_NAMES = tuple(spec.name for spec in SCORER_SPECS if spec.needs_ranker)

_SPECS_BY_NAME = {spec.name: spec for spec in SCORER_SPECS}


def get_scorer_spec(scorer_name: str) -> ScorerSpec:
    """Return the spec of a scorer in `SCORER_NAMES`."""
    return _SPECS_BY_NAME[scorer_name]


def get_embedding_set_name(scorer_name: str) -> str:
    """Return the name of the embedding set that a scorer reads."""
    return get_scorer_spec(scorer_name).embedding_set


def build_trainer_options(scorer_names: Iterable[str]) -> list[str]:
    """Return the `aln-train` options that prepare the artifacts of these scorers."""
    return sorted({f"--scorer={get_scorer_spec(name).trainer_option}" for name in scorer_names})
