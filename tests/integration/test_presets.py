"""GA4, Segment and Shopify exports, `sql`, lists of items and Delta sources. All are loaded by one ingest."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from aln_jobs.ingestion.files.errors import MissingColumnError
from aln_jobs.ingestion.parsing.sql import SourceSqlError

CONFIG = """
events:
  web: {service: web, path: ga4, preset: ga4}
  app: {service: app, path: segment.jsonl, preset: segment}
  till: {service: till, path: shopify, preset: shopify}
  baskets: {service: baskets, path: baskets.jsonl, user: who.id, item: 'lines[].sku', time: at, action: buy}
  warehouse: {service: warehouse, path: warehouse, user: u, item: 'skus[]', time: t, action: buy}
  joined:
    service: joined
    path: joined
    sql: select explode(split(skus, ' ')) as sku, concat(region, '-', `No.`) as who, day from raw where note != '${x}'
    user: who
    item: sku
    time: day
    action: buy
    max_quarantined: 50%
  nested:
    {service: nested, path: nested, sql: 'select u, coalesce(p.sku, i) i, t from raw',
     user: u, item: i, time: t, action: buy}
"""
NOON_EPOCH_SECONDS = 1_772_366_400  # on 2026-03-01
SHOPIFY_HEADER = (
    "Name,Email,Financial Status,Accepts Marketing,Created at,Lineitem quantity,Lineitem name,Lineitem price,"
)


def format_json_lines(*records):
    return "\n".join(map(json.dumps, records))


def create_ga4_record(hour, event_name, user, cookie, *item_ids, order=None, **extra_fields):
    item_records = [
        {"item_id": item_id, "item_brand": "Aki", "item_category": "Pots", "item_category2": "(not set)"}
        for item_id in item_ids
    ]
    record = {
        "event_timestamp": str((NOON_EPOCH_SECONDS + 3600 * hour) * 10**6),
        "event_name": event_name,
        "user_pseudo_id": cookie,
    }
    return (
        record
        | {"user_id": user, "ecommerce": {"transaction_id": order or "(not set)"}, "items": item_records}
        | extra_fields
    )


def create_segment_record(day, user, event=None, **extra_fields):
    record = {"messageId": f"m{day}", "timestamp": f"2026-03-0{day}T12:00:00Z", "anonymousId": "phone"}
    return record | {"type": "track" if event else "identify", "userId": user, "event": event} | extra_fields


@pytest.fixture(scope="module")
def workspace(create_workspace):
    workspace = create_workspace("presets")
    workspace.write_file("aln.yaml", CONFIG)
    view_record = create_ga4_record(0, "view_item", None, "c1", "pot")
    consent_denied = {"privacy_info": {"ads_storage": "No"}}
    workspace.write_file(
        "ga4/1.jsonl",
        format_json_lines(
            view_record,
            view_record,
            create_ga4_record(1, "view_item", None, "c9", "pot"),
            create_ga4_record(1, "view_item", None, None, "pot"),
        ),
    )
    purchase_records = [
        create_ga4_record(hour, "purchase", "ann", "c1", "pot", "lid", order="o1", **consent_denied) for hour in (2, 30)
    ]
    purchase_table = pa.Table.from_pylist(
        [row | {"event_timestamp": int(row["event_timestamp"])} for row in purchase_records]
    )
    pq.write_table(purchase_table, workspace.write_file("ga4/2.parquet", ""))
    products = [{"product_id": 7, "brand": "Aki", "name": "Cup", "quantity": 2}, {"sku": "mug"}]
    workspace.write_file(
        "segment.jsonl",
        format_json_lines(
            create_segment_record(1, None, "Product Viewed", properties={"product_id": 7}),
            create_segment_record(2, 42, traits={"email": "bo@example.com"}),
            *[create_segment_record(3, 42, "Order Completed", properties={"order_id": "o2", "products": products})] * 2,
            create_segment_record(4, None, "Order Refunded", properties={"order_id": "o2"}, anonymousId=None),
            create_segment_record(5, 42, "Signed Out"),
        ),
    )
    orders = [
        "#1,Cy@Example.com,paid,no,2026-03-01 14:00:00 +0200,1,Kettle,30.00,K1",
        "#1,,,,,2,Tin,4.00,",
        "#2,di@example.com,paid,yes,2026-03-02 14:00:00 +0200,1,Kettle,30.00,K1",
        "#3,ed@example.com,voided,yes,2026-03-02 15:00:00 +0200,1,Kettle,30.00,K1",
    ]
    workspace.write_file("shopify/1.csv", "\n".join([SHOPIFY_HEADER + "Lineitem sku", *orders]))
    workspace.write_file(
        "baskets.jsonl",
        format_json_lines({"Who": {"ID": "007"}, "at": "2026-03-01", "lines": [{"sku": 1}, {"sku": "02"}]}),
    )
    write_deltalake(
        workspace.root / "warehouse",
        pa.table({"u": ["a"], "skus": [["x", "y"]], "t": ["2026-03-01"]}),
        partition_by="t",
    )
    workspace.write_file(
        "joined/1.csv", "Sales\n\nRegion;No.;SKUs;Day;Note\nn;07;x y;2026-03-01;a\nn;8;z;2026-03-01;${x}\n1;2;3;4;5;6"
    )
    workspace.write_file("nested/1.jsonl", format_json_lines({"u": 1, "p": {"sku": "x"}, "i": "-", "t": "2026-03-01"}))
    workspace.run_command("run", "--stage=ingest")
    return workspace


def get_events(workspace, service):
    rows = workspace.run_query(
        f"select user_id, item_id, action, day from events where service = '{service}' order by time, item_id"
    )
    return [f"{user} {action} {item} {day[-2:]}" for user, item, action, day in rows]


def test_each_source_yields_its_events(workspace):
    assert get_events(workspace, "web") == ["ann click pot 01", "ann buy lid 01", "ann buy pot 01"]
    assert get_events(workspace, "app") == [
        "42 click 7 01",
        "42 buy 7 03",
        "42 buy mug 03",
        "42 return 7 04",
        "42 return mug 04",
    ]
    assert get_events(workspace, "till") == [
        "cy@example.com buy K1 01",
        "cy@example.com buy Tin 01",
        "di@example.com buy K1 02",
    ]
    assert get_events(workspace, "baskets") == ["007 buy 02 01", "007 buy 1 01"]
    assert get_events(workspace, "warehouse") == ["a buy x 01", "a buy y 01"]
    assert get_events(workspace, "joined") == ["n-07 buy x 01", "n-07 buy y 01"]


def test_outcome_counts_include_expanded_arrays(workspace):
    outcomes = ", ".join(
        f"sum({name})::int"
        for name in ("read", "accepted", "duplicate", "anonymous", "unmapped", "cancelled", "quarantined")
    )
    counts_by_source = {
        row[0]: row[1:]
        for row in workspace.run_query(f"select source, {outcomes} from loads where section = 'events' group by 1")
    }
    assert counts_by_source["web"] == (8, 3, 3, 2, 0, 0, 0)
    assert counts_by_source["app"] == (8, 4, 2, 0, 2, 0, 0)
    assert counts_by_source["till"] == (4, 3, 0, 0, 0, 1, 0)
    assert counts_by_source["joined"] == (3, 2, 0, 0, 0, 0, 1)


def test_presets_yield_items_contacts_and_opt_outs(workspace):
    item_query = "select service, item_id, name, value from items where value is not null"
    assert set(workspace.run_query(item_query)) >= {
        ("web", "pot", "brand", "Aki"),
        ("web", "lid", "category", "Pots"),
        ("app", "7", "brand", "Aki"),
        ("app", "7", None, "Cup"),
        ("till", "K1", None, "Kettle"),
    }
    assert not workspace.run_query("from items where value = '(not set)'")
    assert ("42", "bo@example.com") in workspace.run_query("select user_id, email from contacts")
    assert workspace.run_query("select user_id from opt_outs order by 1") == [("ann",), ("cy@example.com",)]


def test_later_files_update_links_orders_and_consent(workspace, tmp_path):
    updated_workspace = workspace.copy_to(tmp_path / "workspace")
    consent_granted = {"privacy_info": {"ads_storage": "Yes"}}
    page_views = [
        create_ga4_record(50, "page_view", user, cookie, **consent_granted)
        for user, cookie in (("ann", "c9"), ("cy@example.com", "c1"))
    ]
    updated_workspace.write_file(
        "ga4/3.jsonl",
        format_json_lines(
            *page_views,
            create_ga4_record(51, "add_to_cart", "ann", "c9", items=[{"item_id": "pot", "item_name": "Pot"}]),
        ),
    )
    segment_records = (
        create_segment_record(6, 42, "Order Cancelled", properties={"order_id": "o2"}),
        create_segment_record(7, 42, traits={"phone": "+1 202"}),
    )
    updated_workspace.write_file("segment.jsonl", format_json_lines(*segment_records))
    cancelled_order = (
        "#2,di@example.com,refunded,yes,2026-03-02 14:00:00 +0200,1,Kettle,30.00,2026-03-05 14:00:00 +0200"
    )
    updated_workspace.write_file("shopify/2.csv", f"{SHOPIFY_HEADER}Cancelled at\n{cancelled_order}")
    write_deltalake(
        updated_workspace.root / "warehouse",
        pa.table({"u": ["b"], "skus": [["x"]], "t": ["2026-03-02"]}),
        mode="append",
    )
    updated_workspace.write_file("nested/2.jsonl", format_json_lines({"u": 2, "i": "y", "t": "2026-03-02"}))

    updated_workspace.run_command("run", "--stage=ingest")

    assert updated_workspace.run_query("select user_key, user_id from aliases where claims > 1") == [("c1", None)]
    clicks = updated_workspace.run_query(
        "select user_id, user_key from events where service = 'web' and action = 'click'"
    )
    assert clicks == [("ann", "c9")]
    assert get_events(updated_workspace, "till")[-1] == "di@example.com return K1 05"
    assert get_events(updated_workspace, "app") == get_events(workspace, "app")
    assert updated_workspace.run_query("select email, phone from contacts where user_id = '42' and until is null") == [
        ("bo@example.com", "+1 202")
    ]
    assert updated_workspace.run_query(
        "select value from items where item_id = 'pot' and until is null order by 1"
    ) == [
        ("Aki",),
        ("Pot",),
        ("Pots",),
    ]
    assert get_events(updated_workspace, "warehouse")[-1] == "b buy x 02"
    assert get_events(updated_workspace, "nested") == ["1 buy x 01", "2 buy y 02"]
    assert updated_workspace.run_query("select user_id from opt_outs") == [("cy@example.com",)]


@pytest.mark.parametrize(
    ("sql", "error_type", "expected_value"),
    [
        ("select u, missing from raw", SourceSqlError, "`missing`"),
        ("drop table raw", SourceSqlError, "select"),
        ("select u, i, max(t) t from raw group by u, i", SourceSqlError, "`_file`"),
        ("select u, i from raw", MissingColumnError, "`t`"),
    ],
)
def test_invalid_source_sql_is_rejected(sql, error_type, expected_value, empty_workspace):
    empty_workspace.write_file("log.csv", "u,i,t\na,b,2026-03-01")
    empty_workspace.write_file(
        "aln.yaml",
        f"events: {{log: {{service: s, path: log.csv, sql: '{sql}', user: u, item: i, time: t, action: buy}}}}",
    )

    error = empty_workspace.run_command("run", "--stage=ingest", exit_code=2).error

    assert isinstance(error, error_type)
    assert "events.log.sql" in str(error)
    assert expected_value.lower() in str(error).lower()
