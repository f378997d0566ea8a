from aln_schemas.artifacts.model import ModelRecord


def test_model_record_round_trips_stored_keys():
    stored = {
        "day": "2026-03-02",
        "version": "2026-02-23-abc",
        "recipe": "hash",
        "snapshot": "2026-02-23-def",
        "parent": None,
        "scorers": ["gcn"],
        "refused_on": "2026-03-02-123",
        "is_settled": True,
    }
    record = ModelRecord.from_dict(stored)
    assert (record.config_hash, record.rejected_snapshot, record.is_pinned) == ("hash", "2026-03-02-123", True)
    assert record.to_dict() == stored
