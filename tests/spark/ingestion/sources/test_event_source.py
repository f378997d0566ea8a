import gzip
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from aln_jobs.ingestion.files.discovery import list_files
from aln_jobs.ingestion.files.errors import LimitExceededError, MissingColumnError, RawFileError
from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.formats import AmbiguousFormatError
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.sources.events import parse_events
from aln_jobs.storage.objects import ObjectStore
from aln_schemas.config.sources import EventSource

SOURCE = {
    "service": "s",
    "path": "raw",
    "user": "user",
    "item": "item",
    "time": "time",
    "action": "buy",
    "value": "price",
}
BASE_CSV = "user,item,time,price\n007,a,2026-03-01 09:00:00,1234.5\nNA,茶,2026-03-13 18:30:00,4\n"
EXPECTED_EVENTS = [("007", "a", "2026-03-01 09:00:00", 1234.5), ("NA", "茶", "2026-03-13 18:30:00", 4.0)]
AMBIGUOUS_DATE_CSV = "user,item,time,price\nu,a,01/02/2026,1\n"
MICROSECONDS_PER_HOUR = 3_600_000_000


@pytest.fixture
def parse_files(spark, empty_workspace):
    """Return a function that writes files, given by name, and parses them as one event source."""

    def write_and_parse(files, **options):
        for name, content in files.items():
            if isinstance(content, pa.Table):
                pq.write_table(content, empty_workspace.write_file(f"raw/{name}", ""))
            else:
                empty_workspace.write_file(f"raw/{name}", content)
        source = EventSource.model_validate(SOURCE | options)
        raw_files = list_files(empty_workspace.root, "raw", source.encoding)
        load_plan = SourceLoadPlan("events", "log", source, "", raw_files, previous_loads={})
        return parse_events(SourceReader(spark, ObjectStore(empty_workspace.root)), load_plan)

    return write_and_parse


def collect_events(batch):
    """Return the accepted (user id, item id, time, value) tuples by file name."""
    events_by_file = {file.name.removeprefix("raw/"): [] for file in batch.load_plan.files}
    rows = batch.accepted_rows.select("file", "user_id", "item_id", F.col("time").cast("string"), "value")
    for file, *event in rows.collect():
        events_by_file[file.removeprefix("raw/")].append(tuple(event))
    return events_by_file


def test_all_file_formats_give_equal_events(parse_files):
    times = [datetime(2026, 3, 1, 9), datetime(2026, 3, 13, 18, 30)]
    columns = {"user": ["007", "NA"], "item": ["a", "茶"], "price": [1234.5, 4]}
    files = {
        "base.csv": BASE_CSV,
        "_underscore [1].CSV": BASE_CSV,
        "compressed.csv.gz": gzip.compress(BASE_CSV.encode()),
        "windows.csv": "\ufeff" + BASE_CSV.replace("\n", "\r\n"),
        "old-mac.csv": BASE_CSV.replace("\n", "\r"),
        "tabs.tsv": BASE_CSV.replace(",", "\t"),
        "titled.csv": "Orders, March\n\n" + BASE_CSV.replace("\nNA", "\n,,,\n\nNA"),
        "trailing.csv": BASE_CSV.replace(",4\n", ",4,,\n"),
        "german.csv": "PRICE ;Time;Item;User\n1.234,50;01.03.2026 09:00;a; 007 \n4;13.03.2026 18:30;茶;NA\n",
        "american.csv": 'user,item,time,price\n007,a,3/1/2026 9:00 AM,"$1,234.50"\nNA,茶,3/13/2026 6:30 PM,$4\n',
        "british.csv": BASE_CSV.replace("2026-03-01", "01/03/2026").replace("2026-03-13", "13/03/2026"),
        "notes.csv": 'note,user,item,time,price\n"two\nlines, ""quoted""",007,a,1772355600,1234.5\n'
        ",NA,茶,1773426600000,4\n",
        "lines.jsonl": '\ufeff{"User":"007","item":"a","time":"2026-03-01T18:00:00+09:00","price":1234.5}\n\n'
        '{"User":"NA","item":"茶","time":1773426600000000,"price":"4"}\n',
        "micros.parquet": pa.table(columns | {"time": pa.array(times, pa.timestamp("us", "UTC"))}),
        "nanos.parquet": pa.table(columns | {"time": pa.array(times, pa.timestamp("ns"))}),
    }
    batch = parse_files(files)
    assert collect_events(batch) == dict.fromkeys(files, EXPECTED_EVENTS)
    assert not batch.quarantine_counts


def test_numeric_ids_keep_exact_digits(parse_files):
    files = {
        "a.parquet": pa.table({"user": [17850.0, 1e15, float("nan")], "item": [1, 2, 3], "time": ["2026-03-01"] * 3}),
        "b.csv": "user,item,time\n17850.0,1.5,2026-03-01\n",
        "c.jsonl": '{"user":9007199254740993,"item":17850.0,"time":"2026-03-01"}\n'
        '{"user":123456789.0,"item":1,"time":"2026-03-01"}',
    }
    events_by_file = collect_events(parse_files(files, value=None))
    assert [event[:2] for events in events_by_file.values() for event in events] == [
        ("17850", "1"),
        ("1000000000000000", "2"),
        ("17850", "1.5"),
        ("9007199254740993", "17850"),
        ("123456789", "1"),
    ]


def test_naive_times_use_session_time_zone_across_dst(parse_files, spark):
    naive_times = [datetime(2026, 3, 28, 12), datetime(2026, 3, 29, 12)]
    columns = {"user": ["u", "u"], "item": ["a", "a"]}
    files = {
        "micros.parquet": pa.table(columns | {"time": pa.array(naive_times, pa.timestamp("us"))}),
        "nanos.parquet": pa.table(columns | {"time": pa.array(naive_times, pa.timestamp("ns"))}),
        "text.parquet": pa.table(columns | {"time": list(map(str, naive_times))}),
    }
    spark.conf.set("spark.sql.session.timeZone", "Europe/London")
    try:
        batch = parse_files(files, value=None)
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    first_time = 1774699200_000000
    assert list(batch.time_ranges.values()) == [(first_time, first_time + 23 * MICROSECONDS_PER_HOUR)] * 3


@pytest.mark.parametrize("encoding", ["cp932", "utf-16"])
def test_encoding_option(encoding, parse_files):
    files = {"a.csv": BASE_CSV.encode(encoding), "b.csv.gz": gzip.compress(BASE_CSV.encode(encoding))}
    assert collect_events(parse_files(files, encoding=encoding)) == dict.fromkeys(files, EXPECTED_EVENTS)


def test_date_order_option(parse_files):
    batch = parse_files({"a.csv": AMBIGUOUS_DATE_CSV}, date_order="month_first")
    assert collect_events(batch)["a.csv"] == [("u", "a", "2026-01-02 00:00:00", 1.0)]


def test_date_order_is_inferred_from_other_files(parse_files):
    batch = parse_files({"a.csv": AMBIGUOUS_DATE_CSV, "b.csv": AMBIGUOUS_DATE_CSV.replace("01/", "13/")})
    assert collect_events(batch)["a.csv"] == [("u", "a", "2026-02-01 00:00:00", 1.0)]


@pytest.mark.parametrize(
    ("content", "expected_setting"),
    [
        pytest.param(AMBIGUOUS_DATE_CSV, "events.log.date_order", id="date_order"),
        pytest.param("user;item;time;price\nu;a;2026-01-02;1,234\n", "events.log.decimal", id="decimal"),
    ],
)
def test_rejects_ambiguous_format(content, expected_setting, parse_files):
    with pytest.raises(AmbiguousFormatError) as error:
        parse_files({"a.csv": content})
    assert error.value.setting == expected_setting


@pytest.mark.parametrize(
    ("name", "content", "expected_suggestion"),
    [
        pytest.param("a.csv", BASE_CSV.replace("price", "prices"), "prices", id="csv"),
        pytest.param("a.jsonl", '{"user":"u","item":"a","time":"2026-03-01","cost":1}', None, id="json"),
    ],
)
def test_rejects_missing_column(name, content, expected_suggestion, parse_files):
    with pytest.raises(MissingColumnError) as error:
        parse_files({name: content})
    assert (error.value.column, error.value.suggestion) == ("price", expected_suggestion)


@pytest.mark.parametrize(
    ("name", "content", "expected_limit"),
    [
        pytest.param("a.csv", BASE_CSV + "x" * 8_000_001, 8_000_000, id="line_length"),
        pytest.param("a.csv", BASE_CSV + "," * 10_001, 10_000, id="column_count"),
        pytest.param("a.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, 50, id="nesting_depth"),
    ],
)
def test_rejects_file_over_limit(name, content, expected_limit, parse_files):
    with pytest.raises(LimitExceededError) as error:
        parse_files({name: content})
    assert error.value.limit == expected_limit


def test_rejects_wrong_encoding(parse_files):
    with pytest.raises(RawFileError, match=r"raw/a\.csv .*UTF-8.*`encoding`"):
        parse_files({"a.csv": BASE_CSV.replace("茶", "é").encode("latin-1")})


def test_rejects_unclosed_quote(parse_files):
    with pytest.raises(RawFileError, match=r"raw/a\.csv .*line 2\b"):
        parse_files({"a.csv": 'user,item,time,price,note\nu,a,2026-01-02,1,"open\nv,a,2026-01-02,1,\n'})


def test_rejects_truncated_gzip(parse_files):
    compressed = gzip.compress((BASE_CSV + "u,a,2026-03-01,1\n" * 200_000).encode())
    with pytest.raises(RawFileError) as error:
        parse_files({"a.csv.gz": compressed[:-100]})
    assert error.value.file_name == "raw/a.csv.gz"
