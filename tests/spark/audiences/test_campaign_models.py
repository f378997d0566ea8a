import numpy as np
import pyarrow as pa
import pytest

from aln_jobs.audiences.campaign_models import fit_campaign_models
from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.population import Population
from aln_jobs.ml.data.seeds import MAX_SEED_COUNT, SeedSet
from aln_jobs.ml.scorers.similarity import CosineScorer
from tests.support.users import create_users, encode_embeddings


def test_fit_samples_warm_seeds_with_lowest_entity_ids(spark):
    rng = np.random.default_rng(0)
    seed_count = 20_000
    entity_ids = np.sort(rng.integers(-(2**63), 2**63, seed_count))
    embeddings = rng.standard_normal((seed_count, 2))
    is_cold = np.arange(seed_count) % 3 == 0
    columns = {
        "entity": entity_ids,
        "bias": np.zeros(seed_count),
        "is_cold": is_cold,
        "vector": encode_embeddings(embeddings),
        "history": [b""] * seed_count,
    }
    users = spark.createDataFrame(pa.table(columns))
    seeds = users.selectExpr("7 campaign_index", "entity", "double(null) value", "is_cold")
    population = Population(users=None, labeled_users=None, user_embeddings=users)
    funnel = FunnelCounts(seeds=seed_count, cold_seeds=is_cold.sum())
    scorer = CosineScorer(embedding_mean=np.zeros(2))

    models = fit_campaign_models(population, seeds, {7: funnel}, {}, scorer)

    expected_seeds = SeedSet(create_users(embeddings[~is_cold][:MAX_SEED_COUNT]))
    assert models[7] == pytest.approx(scorer.fit_campaign(expected_seeds))
