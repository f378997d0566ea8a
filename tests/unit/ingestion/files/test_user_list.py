import openpyxl
import pytest

from aln_jobs.ingestion.files.errors import LimitExceededError, MissingColumnError, RawFileError
from aln_jobs.ingestion.files.user_list import read_user_list
from aln_schemas.config.campaign import ListFile
from aln_schemas.config.workspace import WorkspaceConfig

SOURCE = {"service": "s", "path": "p", "user": "customer_no", "item": "i", "time": "t", "action": "buy"}
CONFIG = WorkspaceConfig.model_validate({"events": {"log": SOURCE}})


def write_workbook(path, rows_by_sheet):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    workbook.save(path)


@pytest.fixture
def read_list(tmp_path):
    """Return a function that reads a string as CSV, or a dict of sheets as xlsx."""

    def write_and_read(content, *, include_all_keys=False, **options):
        if isinstance(content, dict):
            file_name = "list.xlsx"
            write_workbook(tmp_path / file_name, content)
        else:
            file_name = "list.csv"
            (tmp_path / file_name).write_bytes(content.encode())
        return read_user_list(tmp_path, ListFile(file=file_name, **options), CONFIG, include_all_keys=include_all_keys)

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        "user_id\n007\nNA\n",
        "007\nNA",
        "id,worth\n007,1\nNA,2\nTotal,3",
        "007;\r\nNA;\r\n",
        "\ufeffOur best\r\n\r\nName;Customer No\r\nA;007\r\n;\r\nB;NA\r\n",
        'id,"User ID"\n1,"007"\n2,NA\n',
        "user_id;note\n007;one, two\nNA;three\n",
        "Customer\nuser_id,note\n007,a\nNA,b\n",
        "E-mail,Customer No\nx@example.com,007\ny@example.com,NA\n",
        {
            "Read me": [["Our best customers"]],
            "List": [["VIP"], [], ["Customer No", "Name"], [7, "A"], [], ["NA", "B"]],
        },
        {"Sheet": [[None, "007"], [None, " NA "]], "Empty": []},
    ],
)
def test_reads_ids(content, read_list):
    user_list = read_list(content)
    assert user_list.identifiers == ["007", "NA"]
    assert not user_list.has_emails


@pytest.mark.parametrize(
    "content",
    [
        "ID,E-Mail Address\n1,a@example.com\n2,b@example.com",
        "Name;Courriel\nA;a@example.com\nB;b@example.com",
        "A,a@example.com\nB,b@example.com",
        "Name,Work Email,Role\nA,a@example.com,User\nB,b@example.com,Admin",
        "Email,Type,Channel\na@example.com,Web,Shop\nb@example.com,Customer,Email",
        "user_id,email\n,a@example.com\n ,b@example.com",
    ],
)
def test_detects_email_column_by_header_or_content(content, read_list):
    user_list = read_list(content)
    assert user_list.identifiers == ["a@example.com", "b@example.com"]
    assert user_list.has_emails


def test_single_column_ids_may_contain_separators(read_list):
    assert read_list("user_id\nauth|1\nauth|2\na;b").identifiers == ["auth|1", "auth|2", "a;b"]


def test_reads_csv_values(read_list):
    user_list = read_list('Worth,id\n"1,200",007\n\n,NA\n5,\n', value="worth")
    assert user_list.identifiers == ["007", "NA"]
    assert user_list.values == ["1,200", ""]


def test_reads_workbook_values(read_list):
    user_list = read_list({"s": [["id", "worth"], [17850.0, 1.234]]}, value="worth")
    assert user_list.identifiers == ["17850"]
    assert float(user_list.values[0]) == 1.234


def test_rejects_value_with_unquoted_comma(read_list):
    with pytest.raises(RawFileError, match=r"list\.csv"):
        read_list("id,worth\n007,1,200\n", value="worth")


def test_suggests_similar_value_column(read_list):
    with pytest.raises(MissingColumnError) as error:
        read_list("id,wort\n007,1\n", value="worth")
    assert (error.value.column, error.value.suggestion) == ("worth", "wort")


def test_several_columns_require_column_option(read_list):
    with pytest.raises(RawFileError, match="`column`"):
        read_list("left,right\n1,2\n")
    assert read_list("left,right\n1,2\n", column="right").identifiers == ["2"]


def test_several_sheets_require_sheet_option(read_list):
    sheets = {"VIP": [["id"], [1]], "Staff": [["id"], [2]]}
    with pytest.raises(RawFileError, match=r"VIP, Staff.*`sheet`"):
        read_list(sheets)
    assert read_list(sheets, sheet="staff").identifiers == ["2"]


def test_data_cell_is_not_detected_as_header(read_list):
    with pytest.raises(RawFileError, match="`column`"):
        read_list("No,Role\n1,User\n2,Admin")


def test_include_all_keys_reads_id_and_email(read_list):
    content = "User,Email\nAnn Lee,a@example.com"
    assert read_list(content).identifiers == ["Ann Lee"]
    assert read_list(content, include_all_keys=True).identifiers == ["Ann Lee", "a@example.com"]


def test_list_description_distinguishes_sheets():
    assert str(ListFile(file="a.xlsx", sheet="Staff")) != str(ListFile(file="a.xlsx", sheet="Press"))


def test_rejects_too_many_rows(read_list):
    with pytest.raises(LimitExceededError) as error:
        read_list("id\n" + "1\n" * 6_000_000)
    assert error.value.limit == 5_000_000


def test_rejects_invalid_workbook(tmp_path):
    (tmp_path / "list.xlsx").write_text("id\n1")
    with pytest.raises(RawFileError) as error:
        read_user_list(tmp_path, ListFile(file="list.xlsx"), CONFIG)
    assert error.value.file_name == "list.xlsx"


def test_fingerprint_input_matches_stored_format(read_list):
    assert read_list("id;worth\n007;1,5", value="worth", decimal="comma").to_fingerprint_input() == {
        "file": "list.csv",
        "keys": ["007"],
        "values": ["1,5"],
        "decimal": "comma",
        "may_have_decimal_commas": True,
    }
