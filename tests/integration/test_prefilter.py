"""The ranker's prefilter on a trained model."""

from unittest.mock import patch

import numpy as np
import pytest

from aln_jobs.ml.batch_scoring import BatchScorer
from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.seeds import SeedSet
from aln_jobs.ml.scorers.base import compute_scores
from aln_jobs.ml.scorers.prefilter import fit_prefilter
from aln_jobs.ml.scorers.registry import load_scorer

SAMPLE_SIZE = 1400


def test_prefilter_rejects_most_users_and_retains_top_candidates(scored_workspace, monkeypatch):
    monkeypatch.setattr("aln_jobs.ml.scorers.prefilter.MIN_TOP_CANDIDATES", 400)  # the sample is small
    (model_directory,) = scored_workspace.root.glob("lake/artifacts/models/2*")
    (embeddings_directory,) = scored_workspace.root.glob("lake/artifacts/vectors/2*/gcn")
    embeddings = EmbeddingSet.from_directory(embeddings_directory)
    ranker = load_scorer("ranker", embeddings, embeddings.sample, model_directory)
    users = embeddings.users
    items = np.flatnonzero(embeddings.nodes.is_item)
    models = [
        ranker.fit_campaign(SeedSet(users.take_rows(np.arange(start, start + 40)), items[start : start + 3]))
        for start in range(20)
    ]
    sample = users.take_rows(np.arange(SAMPLE_SIZE))
    test_users = users.take_rows(np.arange(SAMPLE_SIZE, len(users)))
    sample_scores = compute_scores(ranker, sample, models)
    thresholds = np.r_[np.quantile(sample_scores[:, :-1], 0.9, axis=0), -np.inf]

    scores = compute_scores(ranker, test_users, ranker.fit_prefilters(sample, models, sample_scores, thresholds))

    exact_scores = compute_scores(ranker, test_users, models)
    is_retained = ~np.isnan(scores)
    assert is_retained[:, -1].all()
    assert is_retained[:, :-1].mean() < 0.5
    assert scores[is_retained] == pytest.approx(exact_scores[is_retained], abs=2e-6)
    assert is_retained[:, :-1][(exact_scores >= thresholds)[:, :-1]].mean() > 0.99


def test_prefiltered_audience_is_full_and_nearly_exact(scored_workspace, dataset, tmp_path, monkeypatch):
    def compute_audience(directory_name):
        workspace = scored_workspace.copy_to(tmp_path / directory_name)
        workspace.write_file("campaigns/club.yaml", "seeds: {file: seeds/music-club.csv}\nsize: 100")
        workspace.run_command("run", "--as-of", dataset.end_date, "--campaign=club")
        return set(workspace.run_query("select user_id, score from audiences where campaign = 'club'"))

    monkeypatch.setattr("aln_jobs.audiences.top_k.SAMPLE_SIZE", SAMPLE_SIZE)
    monkeypatch.setattr("aln_jobs.ml.scorers.prefilter.MIN_TOP_CANDIDATES", 300)
    with patch("aln_jobs.ml.scorers.ranker.fit_prefilter", wraps=fit_prefilter) as fit_spy:
        prefiltered_audience = compute_audience("prefiltered")
    monkeypatch.setattr(BatchScorer, "fit_prefilters", lambda scorer, *_: scorer)

    assert fit_spy.called
    assert len(prefiltered_audience) == 100
    assert len(prefiltered_audience & compute_audience("exact")) >= 98
