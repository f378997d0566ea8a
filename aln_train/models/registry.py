"""The registry of embedding models.

To add one, declare its `TrainerScorer` and its `WeightsSpec` in `aln_schemas.artifacts`, and add an entry here.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from aln_schemas.artifacts.training import TrainerScorer
from aln_schemas.artifacts.weights import KNOWLEDGE_GCN_WEIGHTS, PKGE_WEIGHTS, TEMPORAL_GCN_WEIGHTS, WeightsSpec
from aln_train.data.embedding_writer import EmbeddingWriter
from aln_train.models.context import ModelContext, TrainingOptions
from aln_train.models.knowledge_gcn.embed import write_knowledge_gcn_embeddings
from aln_train.models.knowledge_gcn.train import train_knowledge_gcn
from aln_train.models.pkge.embed import write_pkge_embeddings
from aln_train.models.pkge.train import train_pkge
from aln_train.models.temporal_gcn.embed import write_temporal_gcn_embeddings
from aln_train.models.temporal_gcn.train import train_temporal_gcn


@dataclass(frozen=True)
class EmbeddingModel:
    """A trainable model that produces one embedding set.

    Attributes:
        embedding_set_name: The directory name of its output.
        scorers: The `--scorer` values that need it.
        weights: The declaration of the file that `train_model` saves in the model directory.
        train_model: Trains the model and saves its weights.
        write_embeddings: Writes every user's embedding, and the metadata.
    """

    embedding_set_name: str
    scorers: tuple[TrainerScorer, ...]
    weights: WeightsSpec
    train_model: Callable[[ModelContext, TrainingOptions], None]
    write_embeddings: Callable[[ModelContext, EmbeddingWriter], None]


# Always trained first, because the other models and the node features start from it.
BASE_MODEL = EmbeddingModel(
    embedding_set_name=TrainerScorer.PKGE,
    scorers=(TrainerScorer.PKGE,),
    weights=PKGE_WEIGHTS,
    train_model=train_pkge,
    write_embeddings=write_pkge_embeddings,
)
EMBEDDING_MODELS = (
    BASE_MODEL,
    EmbeddingModel(
        embedding_set_name=TrainerScorer.GCN,
        scorers=(TrainerScorer.GCN, TrainerScorer.RANKER),
        weights=TEMPORAL_GCN_WEIGHTS,
        train_model=train_temporal_gcn,
        write_embeddings=write_temporal_gcn_embeddings,
    ),
    EmbeddingModel(
        embedding_set_name=TrainerScorer.SIMILARITY,
        scorers=(TrainerScorer.SIMILARITY,),
        weights=KNOWLEDGE_GCN_WEIGHTS,
        train_model=train_knowledge_gcn,
        write_embeddings=write_knowledge_gcn_embeddings,
    ),
)


def select_models(scorers: Collection[TrainerScorer]) -> list[EmbeddingModel]:
    """Return the models that `scorers` need, in training order."""
    return [model for model in EMBEDDING_MODELS if any(scorer in scorers for scorer in model.scorers)]
