import pytest
import yaml

from aln_jobs.onboarding.config_generator import generate_config
from aln_jobs.onboarding.demo.workspace import write_workspace
from aln_schemas.errors import SettingsError


def test_infers_demo_sources(dataset, empty_workspace):
    root = empty_workspace.root
    write_workspace(root, dataset)
    empty_workspace.write_file("raw/notes.csv", "what,when\na,b")

    text = generate_config(root, root / "raw")

    config = yaml.safe_load(text)
    travel = {"service": "travel", "path": "raw/travel/", "user": "member.id", "item": "hotel_id", "time": "ts"}
    assert config["events"]["travel"] == travel | {"action": {"column": "event"}}
    assert [source["service"] for source in config["items"].values()] == ["books", "shop", "travel"]
    assert config["users"]["members"]["attributes"] == {"age": "age", "region": "region"}
    assert list(config["opt_outs"]) == ["unsubscribed"]
    assert "# Skipped: raw/notes.csv" in text


def test_infers_presets_dated_directories_and_special_characters(empty_workspace):
    sales = "Sales\n\nCustomer No;SKU;Order date: local\n1;a;01/02/2026\n1;b;01/02/2026"
    files = {
        "ga4/2026/03/a.jsonl": '{"event_name":"page_view","event_timestamp":"1"}',
        "ga4/2026/04/b.jsonl": '{"event_name":"purchase","event_timestamp":"2","items":[{"item_id":"a"}]}',
        "sales #2025.csv": sales,
        "sales #2026.csv": sales,
        "members.csv": "member_id,Full name,Religion\n1,a,x\n2,b,x",
        "site.jsonl": '{"member":{"id":"1"},"hotels":[{"id":"h"}],"ts":1772000000}',
        "unsubscribed.csv": "address\na@example.com",
        "resubscribed.csv": "customer_id,at\n1,2026-03-01",
    }
    for name, content in files.items():
        empty_workspace.write_file(name, content)

    text = generate_config(empty_workspace.root, empty_workspace.root)

    config = yaml.safe_load(text)
    assert [(source["path"], source.get("preset") or source["time"]) for source in config["events"].values()] == [
        ("ga4/", "ga4"),
        ("sales #*.csv", "Order date: local"),
        ("site.jsonl", "ts"),
    ]
    assert config["events"]["site"]["item"] == "hotels[].id"
    assert config["opt_outs"] == {"unsubscribed": {"path": "unsubscribed.csv", "email": "address"}}
    assert config["opt_ins"] == {"resubscribed": {"path": "resubscribed.csv", "user": "customer_id", "time": "at"}}
    assert config["users"]["members"] == {
        "path": "members.csv",
        "user": "member_id",
        "attributes": {"religion": "Religion"},
        "sensitive": ["religion"],
    }
    assert "date_order" in text


def test_requires_an_event_log(empty_workspace):
    empty_workspace.write_file("notes.csv", "what,when\na,b")
    with pytest.raises(SettingsError, match=r"notes\.csv"):
        generate_config(empty_workspace.root, empty_workspace.root)
