"""User embeddings in PKGE's space, optionally refined by graph convolutions."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from aln_train.data.edges import UserEdges, deduplicate_pairs
from aln_train.data.embedding_writer import EmbeddingWriter
from aln_train.data.graph import Graph
from aln_train.models.context import ModelContext
from aln_train.models.pkge.model import PKGE
from aln_train.nn.knowledge_query_conv import KnowledgeQueryConv, TypedEdgeIndex


def write_pkge_embeddings(context: ModelContext, writer: EmbeddingWriter) -> None:
    """Write every user's PKGE embedding."""
    pkge = context.pkge
    node_embeddings, user_embeddings = pkge.entities.embeddings.tensor_split([pkge.metadata.node_count])
    write_propagated_embeddings(
        context,
        writer,
        node_inputs=node_embeddings.unsqueeze(0).to(context.device),
        user_embeddings=user_embeddings,
        relation_embeddings=pkge.relations.embeddings.to(context.device),
        layers=[],
    )


@torch.no_grad()
def write_propagated_embeddings(
    context: ModelContext,
    writer: EmbeddingWriter,
    node_inputs: Tensor,
    user_embeddings: Tensor,
    relation_embeddings: Tensor,
    layers: Sequence[nn.Module],
) -> None:
    """Pass every user through `layers`, and write the result.

    A user that the model was not trained on starts at TransE's estimate: the mean of their knowledge queries.

    Args:
        context: Supplies the graph, and PKGE's entity index.
        writer: Receives the embeddings.
        node_inputs: [layers, nodes, d], each layer's input for the nodes. It has one element if there is no layer.
        user_embeddings: [users, d], the input for the users that the model was trained on.
        relation_embeddings: [relations, d].
        layers: The convolutions to apply.
    """
    device = node_inputs.device
    _, node_count, dim = node_inputs.shape
    for users in context.graph.iterate_shards():
        edges = build_user_edge_index(context.graph, context.pkge, users, device)
        embeddings = KnowledgeQueryConv(dim).aggregate_neighbors(node_inputs[0], None, relation_embeddings, edges)
        user_rows = context.pkge.find_entity_indices(users.user_ids) - node_count
        is_known = user_rows >= 0
        embeddings[is_known] = user_embeddings[user_rows[is_known]].to(device)
        relations = relation_embeddings
        for layer, inputs in zip(layers, node_inputs, strict=False):
            embeddings, relations = layer(inputs, embeddings, relations, edges)
        writer.write_users(users, embeddings)
    writer.write_metadata(default_embedding=torch.zeros(dim))


def build_user_edge_index(graph: Graph, pkge: PKGE, users: UserEdges, device: torch.device) -> TypedEdgeIndex:
    """Return the distinct inverse edges to `users` from the nodes that `pkge` has, in its numbering."""
    node_count = pkge.metadata.node_count
    relation_count = len(pkge.metadata.relations)
    sources = pkge.find_entity_indices(graph.node_ids).numpy()[users.tails]
    relations = pkge.find_relation_indices(graph.relations).numpy()[users.relations]
    is_known = (sources >= 0) & (sources < node_count) & (relations >= 0)
    user_relation_keys, sources = deduplicate_pairs(
        users.heads[is_known] * relation_count + relations[is_known], sources[is_known]
    )
    return TypedEdgeIndex(
        sources=torch.from_numpy(sources).long().to(device),
        types=torch.from_numpy(user_relation_keys % relation_count + relation_count).long().to(device),
        targets=torch.from_numpy(user_relation_keys // relation_count).long().to(device),
        source_count=node_count,
        relation_count=relation_count,
        target_count=len(users.user_ids),
    )
