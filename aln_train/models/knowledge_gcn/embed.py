"""User embeddings from the knowledge GCN."""

from aln_train.data.embedding_writer import EmbeddingWriter
from aln_train.models.context import ModelContext
from aln_train.models.knowledge_gcn.model import load_knowledge_gcn
from aln_train.models.pkge.embed import write_propagated_embeddings


def write_knowledge_gcn_embeddings(context: ModelContext, writer: EmbeddingWriter) -> None:
    """Write every user's embedding."""
    trained = load_knowledge_gcn(context.directory, context.pkge.metadata.training, context.device)
    write_propagated_embeddings(
        context,
        writer,
        node_inputs=trained.node_inputs.to(context.device),
        user_embeddings=trained.user_embeddings,
        relation_embeddings=trained.model.relations,
        layers=list(trained.model.layers),
    )
