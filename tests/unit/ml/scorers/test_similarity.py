import numpy as np

from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.scorers.similarity import CosineScorer
from tests.support.users import create_users


def test_cosine_scores_zero_embedding_as_zero():
    users = create_users([[3.0, 1.0], [1.0, 1.0], [0.0, 0.0]])
    scorer = CosineScorer.from_sample(users)
    model = scorer.fit_campaign(SeedSet(users.take_rows(np.array([0]))))
    assert scorer.score_users(users, [model]).tolist() == [[1], [-1], [0]]
