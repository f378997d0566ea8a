import pytest

from aln_jobs.storage.checkpoints import CheckpointStore
from aln_jobs.storage.objects import ObjectStore
from aln_jobs.storage.state import StateStore


@pytest.fixture
def checkpoints(tmp_path):
    return CheckpointStore(StateStore(ObjectStore(tmp_path / "lake")))


def test_stale_keys_are_compared_as_json(checkpoints):
    checkpoints.record_values("scope", {"a": [["id", 1]], "b": "old", "c": {"inputs": "same", "result": 1}})
    assert checkpoints.find_stale_keys("scope", {"a": [("id", 1)], "b": "new", "c": "same", "d": "new"}) == {"b", "d"}


def test_interrupted_update_is_stale_for_old_and_new_inputs(checkpoints):
    checkpoints.record_values("scope", {"a": "old", "b": "unrelated"})
    with pytest.raises(KeyboardInterrupt), checkpoints.track_update("scope", {"a": "new"}):
        raise KeyboardInterrupt
    assert [checkpoints.is_up_to_date("scope", {"a": inputs}) for inputs in ("old", "new")] == [False, False]
    with checkpoints.track_update("scope", {"a": "new"}):
        pass
    assert checkpoints.is_up_to_date("scope", {"a": "new", "b": "unrelated"})


def test_reading_does_not_create_lake(checkpoints, tmp_path):
    assert checkpoints.get_values("scope") == {}
    assert not (tmp_path / "lake").exists()
