from aln_schemas.artifacts.training import TrainerScorer
from aln_schemas.artifacts.weights import WEIGHTS_SPECS
from aln_train.models.registry import EMBEDDING_MODELS, select_models
from aln_train.training.checkpoints import load_weights


def test_every_scorer_selects_one_model():
    assert all(len(select_models([scorer])) == 1 for scorer in TrainerScorer)


def test_every_model_has_declared_weights():
    assert {model.weights for model in EMBEDDING_MODELS} == set(WEIGHTS_SPECS.values())


def test_tensors_that_grow_with_users_are_declared_per_user(snapshot_factory, run_trainer, tmp_path):
    """Erasure clears only the declared tensors, so a per-user tensor that is declared as shared would escape it."""
    scorers = [f"--scorer={model.embedding_set_name}" for model in EMBEDDING_MODELS]
    for name, user_count in (("small", 200), ("large", 240)):
        snapshot = snapshot_factory.write_snapshot(name, range(user_count), max_epochs=1, aggregator="attention2")
        run_trainer("fit", snapshot, tmp_path / f"{name}-model", *scorers)

    specs = WEIGHTS_SPECS.values()
    assert {path.name for path in (tmp_path / "large-model").iterdir()} == {spec.file_name for spec in specs}
    node_count = load_weights(tmp_path / "large-model/pkge.safetensors")[1]["nodes"]
    for spec in specs:
        small, _ = load_weights(tmp_path / "small-model" / spec.file_name)
        large, _ = load_weights(tmp_path / "large-model" / spec.file_name)
        assert not spec.find_undeclared_tensors(large)
        row_counts = {name: len(tensor) for name, tensor in large.items() if tensor.shape != small[name].shape}
        expected = dict.fromkeys(spec.entity_tensors, node_count + 240) | dict.fromkeys(spec.user_tensors, 240)
        assert row_counts == expected
