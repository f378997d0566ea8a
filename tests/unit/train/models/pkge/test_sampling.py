import torch

from aln_train.data.triples import Triples
from aln_train.models.pkge.sampling import UNIFORM_CHUNK_SIZE, MixedRelationSampler, RelationSampler
from aln_train.training.device import create_generator

CPU = torch.device("cpu")


def test_epoch_covers_all_triples_with_typed_negatives(pairs_by_relation, device):
    triples = Triples.from_pairs(pairs_by_relation, 1055, device, is_typed=True)
    sampler = RelationSampler(triples, UNIFORM_CHUNK_SIZE, "uniform")
    generator = create_generator(device, 0)
    chunks = sampler.shuffle_chunks(generator)
    entities = sampler.sample_entities(chunks.unsqueeze(1), generator).view(4, -1, UNIFORM_CHUNK_SIZE).cpu()
    for relation, [(expected_heads, expected_tails)] in enumerate(pairs_by_relation):
        heads, tails, negative_tails, negative_heads = entities[:, chunks[0].cpu() == relation].flatten(1).tolist()
        assert set(zip(heads, tails, strict=True)) == set(zip(expected_heads, expected_tails, strict=True))
        for negatives, candidates in ((negative_tails, expected_tails), (negative_heads, expected_heads)):
            assert set(negatives) <= set(candidates)
            assert len(set(negatives)) > 3


def test_chunks_differ_between_epochs(pairs_by_relation):
    sampler = RelationSampler(Triples.from_pairs(pairs_by_relation, 1055, CPU, is_typed=True), 8, "chunk")
    heads_in_same_chunk = set()
    for epoch in range(20):
        generator = create_generator(CPU, epoch)
        heads = sampler.sample_entities(sampler.shuffle_chunks(generator).unsqueeze(1), generator).view(2, -1, 8)[0]
        heads_in_same_chunk |= set(heads[(heads == 0).any(1)].flatten().tolist())
    assert len(heads_in_same_chunk) > 100


def test_mixed_epoch_covers_all_triples():
    triples = torch.stack([torch.arange(300), torch.arange(300) % 7, torch.arange(300) + 300])
    sampler = MixedRelationSampler(triples, entity_count=600, relation_count=7, negative_count=5)
    sampled_triples = set()
    for entities, relations in sampler.iterate_batches(2, create_generator(CPU, 0)):
        heads, tails, negatives = entities.split([relations.numel(), relations.numel(), 2 * 5 * len(relations)])
        sampled_triples |= set(zip(heads.tolist(), relations.flatten().tolist(), tails.tolist(), strict=True))
        assert len(relations[0].unique()) > 1
        assert negatives.max() < 600
    assert sampled_triples == set(map(tuple, triples.T.tolist()))
