"""User embeddings from the temporal GCN, for the users of any snapshot."""

import torch

from aln_train.data.edges import UserEdges
from aln_train.data.embedding_writer import EmbeddingWriter
from aln_train.data.jagged import JaggedArray
from aln_train.models.context import ModelContext
from aln_train.models.temporal_gcn.histories import build_histories
from aln_train.models.temporal_gcn.model import HistoryBatch
from aln_train.models.temporal_gcn.serialization import load_temporal_gcn

_INFERENCE_BATCH_SIZE = {"cpu": 1 << 12, "cuda": 1 << 17}


def write_temporal_gcn_embeddings(context: ModelContext, writer: EmbeddingWriter) -> None:
    """Write every user's embedding and bias."""
    graph = context.graph
    device = context.device
    node_embeddings = context.node_features.embeddings
    model, relations, conversions = load_temporal_gcn(context.directory, context.pkge.metadata.training, device)

    def attach_histories(users: UserEdges) -> tuple[UserEdges, JaggedArray]:
        return users, build_histories(graph, users, relations, conversions, device)

    with torch.no_grad():
        for users, histories in graph.map_shards(attach_histories):
            blocks = torch.arange(len(users.user_ids), device=device).split(_INFERENCE_BATCH_SIZE[device.type])
            batches = (HistoryBatch(*histories.gather_segments(block), len(block)) for block in blocks)
            embeddings, biases = zip(*(model(node_embeddings, batch) for batch in batches), strict=True)
            writer.write_users(users, torch.cat(embeddings), torch.cat(biases))
        no_users = torch.empty(0, dtype=torch.int64, device=device)
        empty_history = HistoryBatch(*histories.gather_segments(no_users), user_count=1)
        writer.write_metadata(*model(node_embeddings, empty_history))
