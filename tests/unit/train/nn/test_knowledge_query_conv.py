import pytest
import torch
from torch.nn.functional import leaky_relu

from aln_train.nn.knowledge_query_conv import NEGATIVE_SLOPE, KnowledgeQueryConv, TypedEdgeIndex

AGGREGATORS = ["mean", "attention1", "attention2"]


def create_random_case(device, aggregator, target_count=7, **options):
    torch.manual_seed(0)
    layer = KnowledgeQueryConv(5, aggregator, **options).double().to(device)
    for parameter in layer.parameters():
        parameter.data.normal_()
    edges = TypedEdgeIndex(
        sources=torch.randint(9, (60,)).to(device),
        types=torch.randint(6, (60,)).to(device),
        targets=torch.randint(1, 6, (60,)).sort().values.to(device),
        source_count=9,
        relation_count=3,
        target_count=target_count,
    )
    inputs = [
        torch.randn(count, 5, dtype=torch.float64, device=device, requires_grad=True) for count in (9, target_count, 3)
    ]
    return layer, inputs, edges


def compute_reference_output(layer, sources, targets, relations, edges, prior):
    outputs = []
    for index, target in enumerate(targets):
        mask = edges.targets == index
        queries = sources[edges.sources[mask]]
        queries = queries + layer.knowledge_queries * torch.cat([relations, -relations])[edges.types[mask]]
        if layer.aggregator == "attention2":
            pairs = torch.cat([queries, target.expand_as(queries)], 1)
            scores = leaky_relu(pairs @ layer.attention.flatten(), NEGATIVE_SLOPE)
        else:
            scores = queries @ target * (layer.aggregator == "attention1")
        outputs.append(layer.weight @ (target + (scores + prior[mask].log()).softmax(0) @ queries) + layer.bias)
    nodes = torch.stack(outputs)
    return nodes.relu() if layer.relu else nodes, relations @ layer.weight.T + layer.bias


@pytest.mark.parametrize("aggregator", AGGREGATORS)
@pytest.mark.parametrize("options", [{}, {"knowledge_queries": False}, {"relu": True}])
@pytest.mark.parametrize(
    ("is_fused", "target_count"), [(True, 30), (True, 7), (False, 7)], ids=["sparse", "dense", "per-edge"]
)
def test_values_and_gradients_match_reference(aggregator, options, is_fused, target_count, device):
    layer, inputs, edges = create_random_case(device, aggregator, target_count, **options)
    layer.fuse = is_fused
    prior = torch.rand(60, dtype=torch.float64, device=device) * (torch.arange(60, device=device) % 4 > 0)
    results = []
    for nodes, relations in (layer(*inputs, edges, prior), compute_reference_output(layer, *inputs, edges, prior)):
        loss = nodes.sin().sum() + relations.cos().sum()
        results.append([nodes, relations, *torch.autograd.grad(loss, [*inputs, *layer.parameters()])])
    torch.testing.assert_close(*results)


def test_fused_path_builds_no_per_edge_messages():
    layer, inputs, edges = create_random_case("cpu", "attention1")
    message_calls = []
    layer.register_message_forward_hook(lambda *call: message_calls.append(call))
    layer(*inputs, edges)
    assert not message_calls
    layer.fuse = False
    layer(*inputs, edges)
    assert message_calls


@pytest.mark.parametrize("aggregator", AGGREGATORS)
def test_attention_is_finite_at_extreme_degrees(aggregator, device):
    """Target 0 has a million edges, and target 1 has none."""
    torch.manual_seed(0)
    edge_count = 1_000_000
    layer = KnowledgeQueryConv(8, aggregator).to(device)
    if layer.attention is not None:
        layer.attention.data.normal_()
    sources, targets, relations = (
        (100 * torch.randn(count, 8, device=device)).requires_grad_() for count in (1000, 2, 1)
    )
    zeros = torch.zeros(edge_count, dtype=torch.int64, device=device)
    edges = TypedEdgeIndex(torch.randint(1000, (edge_count,), device=device), zeros, zeros, 1000, 1, 2)

    messages = layer.aggregate_neighbors(sources, targets, relations, edges)
    layer(sources, targets, relations, edges)[0].sum().backward()

    assert messages[0].abs().max() <= 1.01 * (sources + relations).abs().max()
    assert messages[0].any()
    assert not messages[1].any()
    assert all(tensor.grad.isfinite().all() for tensor in (sources, targets, relations, *layer.parameters()))
