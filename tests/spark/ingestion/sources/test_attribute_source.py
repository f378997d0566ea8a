from aln_jobs.ingestion.files.discovery import list_files
from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.sources.attributes import parse_attributes, select_attribute_rows
from aln_jobs.storage.objects import ObjectStore
from aln_schemas.config.sources import ItemSource


def collect_attributes(spark, root, source):
    load_plan = SourceLoadPlan("items", "all", source, "", list_files(root, source.path), previous_loads={})
    return select_attribute_rows(parse_attributes(SourceReader(spark, ObjectStore(root)), load_plan)).collect()


def test_latest_dated_file_with_an_id_takes_priority(spark, empty_workspace):
    empty_workspace.write_file("items/2026-03-01.csv", "sku,brand\na,a-old\nb,b-old")
    empty_workspace.write_file("items/2026-03-02.csv", "sku,brand\na,a-new-1\na,a-new-2")
    source = ItemSource(service="s", path="items", item="sku", attributes={"brand": "brand"})
    rows = collect_attributes(spark, empty_workspace.root, source)
    assert sorted(row.value for row in rows if row.name) == ["a-new-1", "a-new-2", "b-old"]


def test_genre_parent_is_normalized_like_genre_value(spark, empty_workspace):
    empty_workspace.write_file("items.jsonl", '{"sku":"a","top":"Hot\u00a0drinks","middle":"","leaf":"Tea"}')
    genres = {name: name for name in ("top", "middle", "leaf")}
    source = ItemSource(service="s", path="items.jsonl", item="sku", genres=genres)
    rows = {row.name: row for row in collect_attributes(spark, empty_workspace.root, source)}
    assert rows["top"].value == rows["leaf"].parent == "Hot drinks"
