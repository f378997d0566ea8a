from pkgutil import resolve_name

import pytest

from aln_jobs.ml.scorers.registry import get_ranker_path, has_scorer_artifacts
from aln_schemas.scorers import SCORER_SPECS, build_trainer_options


@pytest.mark.parametrize("spec", SCORER_SPECS, ids=lambda spec: spec.name)
def test_loader_resolves(spec):
    assert callable(resolve_name(spec.loader))


def test_trainer_options_are_deduplicated():
    options = build_trainer_options(["xgboost", "ranker_no_graph", "ranker", "pkge", "gcn"])
    assert options == ["--scorer=gcn", "--scorer=pkge", "--scorer=ranker"]


def test_has_scorer_artifacts_requires_embedding_set_and_ranker_file(tmp_path):
    (tmp_path / "gcn").mkdir()
    get_ranker_path(tmp_path, "ranker").touch()
    assert has_scorer_artifacts("ranker", tmp_path, tmp_path)
    assert has_scorer_artifacts("logistic", tmp_path, tmp_path)
    assert not has_scorer_artifacts("ranker_no_graph", tmp_path, tmp_path)
    assert not has_scorer_artifacts("pkge", tmp_path, tmp_path)
