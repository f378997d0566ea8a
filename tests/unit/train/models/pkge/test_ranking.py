import pytest
import torch

from aln_train.models.pkge.ranking import FilteredRanking


@pytest.mark.parametrize("norm_order", [1, 2])
def test_filtered_ranks_match_brute_force(norm_order, device):
    torch.manual_seed(0)
    entities = torch.randn(20, 4, dtype=torch.float64)
    relations = torch.randn(3, 4, dtype=torch.float64)
    triples = torch.stack([torch.randint(count, (150,)) for count in (20, 3, 20)])
    known_triples = set(map(tuple, triples.T.tolist()))

    def compute_distance(head, relation, tail):
        return (entities[head] + relations[relation] - entities[tail]).norm(norm_order)

    def compute_rank(triple, column):
        candidates = {(*triple[:column], entity, *triple[column + 1 :]) for entity in range(20)} - known_triples
        return 1 + sum(bool(compute_distance(*candidate) < compute_distance(*triple)) for candidate in candidates)

    expected = [compute_rank(triple, column) for column in (2, 0) for triple in triples.T[:30].tolist()]
    ranking = FilteredRanking.from_triples(triples[:, :30].to(device), triples.to(device), 20, 3)
    assert ranking.compute_ranks(entities.to(device), relations.to(device), norm_order).tolist() == expected


def test_ties_get_mean_rank():
    triple = torch.tensor([[0], [0], [1]])
    ranking = FilteredRanking.from_triples(triple, triple, entity_count=9, relation_count=1)
    assert ranking.compute_ranks(torch.zeros(9, 2), torch.zeros(1, 2), 2).tolist() == [5, 5]
