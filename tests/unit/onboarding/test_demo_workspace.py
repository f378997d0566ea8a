import json
from dataclasses import replace
from datetime import date

import pytest

from aln_jobs.onboarding.demo.generator import SyntheticDataset
from aln_jobs.onboarding.demo.workspace import ensure_demo_workspace
from aln_schemas.errors import SettingsError

DATASET = SyntheticDataset(user_count=50, end_date=date(2026, 3, 3), random_seed=1)


def test_marker_keeps_stored_keys(tmp_path):
    ensure_demo_workspace(tmp_path, DATASET)
    marker = json.loads((tmp_path / "synthetic.json").read_text())
    assert marker == {"users": 50, "end": "2026-03-03", "seed": 1, "days": 120, "hit_share": 0.0}


def test_reuses_only_matching_demo(tmp_path):
    ensure_demo_workspace(tmp_path, DATASET)
    assert ensure_demo_workspace(tmp_path, replace(DATASET, end_date=date(2026, 4, 1))) == DATASET
    with pytest.raises(SettingsError, match="--seed=1"):
        ensure_demo_workspace(tmp_path, replace(DATASET, random_seed=2))


def test_rejects_non_empty_directory(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(SettingsError):
        ensure_demo_workspace(tmp_path, DATASET)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
