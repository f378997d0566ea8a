import json

from aln_jobs.ml.scorers.ranker_model import EnsembleWeights, RankerModel, RankerValidation


def test_file_uses_stored_names(tmp_path):
    path = tmp_path / "ranker.json"
    validation = RankerValidation(50, 9, {"ensemble": 0.4, "logistic": 0.3})
    model = RankerModel(("seed_similarity", "conversion_logit"), None, EnsembleWeights(0, 0.7, 0.3), validation)

    model.write_file(path)

    assert json.loads(path.read_text()) == {
        "features": ["likeness", "next"],
        "booster": None,
        "blend": {"trees": 0, "linear": 0.7, "logistic": 0.3},
        "validation": {"learnt": 50, "held_out": 9, "recall": {"blend": 0.4, "logistic": 0.3}},
        "format_version": 1,
    }
    assert RankerModel.from_file(path) == model
