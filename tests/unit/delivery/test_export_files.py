import pyarrow as pa
import pytest

from aln_jobs.delivery.diff import AudienceDiff, DroppedCounts
from aln_jobs.delivery.export_files import FileDestination, OutputDirectoryError, validate_output_directory


def create_diff(user_id):
    rows = pa.table({"user_id": [user_id]})
    return AudienceDiff(rows, rows, rows.slice(0, 0), rows, rows, DroppedCounts())


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_staged_diff_leaves_no_files_unless_sent(tmp_path):
    with FileDestination().stage_diff(create_diff("ann"), tmp_path / "out"):
        assert not (tmp_path / "out").exists()
    assert list_names(tmp_path) == []


def test_new_export_deletes_outdated_parquet_files(tmp_path):
    output_directory = tmp_path / "out"
    with FileDestination().stage_diff(create_diff("=1+1"), output_directory) as send_diff:
        send_diff()
    assert "members.parquet" in list_names(output_directory)

    with FileDestination().stage_diff(create_diff("ann"), output_directory) as send_diff:
        send_diff()

    assert list_names(output_directory) == ["added.csv", "members.csv", "removed.csv"]
    assert (output_directory / "members.csv").read_text() == "user_id\nann\n"


@pytest.mark.parametrize("previous_key", [None, ("tea", "meta")], ids=["user_file", "other_export"])
def test_directory_with_unrelated_members_file_is_rejected(previous_key, tmp_path):
    validate_output_directory(tmp_path, ("tea", "csv"), previous_key)
    (tmp_path / "members.csv").touch()
    validate_output_directory(tmp_path, ("tea", "csv"), ("tea", "csv"))
    with pytest.raises(OutputDirectoryError):
        validate_output_directory(tmp_path, ("tea", "csv"), previous_key)
