import json

import numpy as np
import pytest

from aln_train.errors import InvalidSplitError


@pytest.fixture
def grid_dataset(tmp_path):
    """The points of a 15 × 15 grid and translations between them: a graph that TransE can model exactly."""
    translations = {"east": (1, 0), "north": (0, 1), "diagonal": (1, 1), "knight": (2, 1)}
    lines = [
        f"{x},{y}\t{name}\t{x + dx},{y + dy}\n"
        for name, (dx, dy) in translations.items()
        for x in range(15 - dx)
        for y in range(15 - dy)
    ]
    np.random.default_rng(0).shuffle(lines)
    for split, split_lines in {"test": lines[:40], "valid": lines[40:80], "train": lines[80:]}.items():
        (tmp_path / f"{split}.txt").write_text("".join(split_lines))
    return tmp_path


def test_predicts_missing_grid_links(run_trainer, grid_dataset, device):
    options = ["--dim=16", "--negatives=32", "--learning-rate=0.5", "--device", device]
    result = json.loads(run_trainer("link-prediction", grid_dataset, *options).splitlines()[-1])
    assert list(result) == ["mrr", "hits_at_10", "triples_per_second", "seconds", "epochs"]
    assert result["hits_at_10"] > 0.9
    assert result["mrr"] > 0.5
    assert result["triples_per_second"] > 0
    assert result["seconds"] > 0


def test_malformed_split_is_rejected(run_trainer, grid_dataset):
    (grid_dataset / "valid.txt").write_text("a,likes,b\n")
    with pytest.raises(InvalidSplitError) as raised:
        run_trainer("link-prediction", grid_dataset)
    assert raised.value.split == "valid"


def test_missing_split_is_rejected(run_trainer, grid_dataset):
    (grid_dataset / "valid.txt").unlink()
    with pytest.raises(InvalidSplitError, match=r"valid\.parquet"):
        run_trainer("link-prediction", grid_dataset)
