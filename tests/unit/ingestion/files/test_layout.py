import pytest

from aln_jobs.ingestion.files.discovery import list_files
from aln_jobs.ingestion.files.errors import MissingColumnError
from aln_jobs.ingestion.files.layout import ColumnSelection, find_layout, infer_header


def write_raw_file(directory, name, content):
    (directory / name).write_text(content)
    return list_files(directory, name)[0]


def test_finds_csv_header_below_title(tmp_path):
    file = write_raw_file(tmp_path, "a.csv", "Orders, March\nItem;Note;USER ID\na;b;1\n")
    layout = find_layout(file, ColumnSelection(required=["user_id"], optional=["item", "absent"]))
    assert layout.separator == ";"
    assert layout.column_indices == (("user_id", 2), ("item", 0))


@pytest.mark.parametrize(
    ("content", "expected_rows"), [("Title\na,b\n1,2\n3,4\n", [["Title"], ["a", "b"]]), (",\n,\n", [])]
)
def test_infer_header(content, expected_rows, tmp_path):
    assert infer_header(write_raw_file(tmp_path, "a.csv", content)) == (",", expected_rows)


def test_missing_header_error_omits_data_rows(tmp_path):
    file = write_raw_file(tmp_path, "a.csv", "ann@example.com,1\n")
    with pytest.raises(MissingColumnError) as error:
        find_layout(file, ColumnSelection(["user"]))
    assert "ann@example.com" not in str(error.value)


def test_json_paths_resolve_nested_dotted_and_absent_keys(tmp_path):
    file = write_raw_file(tmp_path, "a.jsonl", '{"Items": [{"ID": 1}], "a.b": 2}\n')
    layout = find_layout(file, ColumnSelection(["items[].id", "a.b", "c.d"]))
    assert dict(layout.paths) == {"items[].id": ("Items", "[]", "ID"), "a.b": ("a.b",), "c.d": ("c", "d")}
