import numpy as np
import pyarrow as pa

from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.population import Population
from aln_jobs.audiences.top_k import select_top_k
from aln_jobs.ml.batch_scoring import BatchScorer
from aln_jobs.ml.scorers.similarity import CosineScorer
from aln_schemas.config.campaign import Campaign
from tests.support.users import encode_embeddings


def test_top_k_is_exact_with_biased_sample_and_breaks_ties_by_id(spark):
    user_count = 3000
    values = np.random.default_rng(0).integers(100, size=user_count)
    ineligible_campaigns = [[7] if index % 2 else None for index in range(user_count)]
    users = pa.table(
        {
            "entity": np.arange(user_count),
            "user_id": [f"{index:04}" for index in range(user_count)],
            "vector": encode_embeddings([value + 1, 50] for value in values),
            "bias": np.zeros(user_count),
            "history": [b""] * user_count,
            "ineligible_campaigns": pa.array(ineligible_campaigns, pa.list_(pa.int32())),
        }
    )
    biased_sample = users.filter(values > 80)
    scorer = BatchScorer(CosineScorer(embedding_mean=np.zeros(2)), {7: np.array([1.0, 0.0])})
    campaign = Campaign.model_validate({"seeds": {"file": "a"}, "size": "40%"})
    rows = spark.createDataFrame(users).repartition(5)
    population = Population(
        users=rows.select("entity", "user_id", "ineligible_campaigns"),
        labeled_users=None,
        user_embeddings=rows.drop("user_id", "ineligible_campaigns"),
    )

    members, counts = select_top_k(population, biased_sample, scorer, {7: campaign}, {7: FunnelCounts(eligible=1500)})

    assert counts == {7: 600}
    expected = sorted(range(0, user_count, 2), key=lambda index: (-values[index], index))[:600]
    assert [int(row.user_id) for row in members.orderBy("rank").collect()] == expected
