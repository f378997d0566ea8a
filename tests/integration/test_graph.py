"""The triples and snapshot stages."""

from collections import Counter

import pyarrow.parquet as pq
import pytest

from aln_jobs.storage.validation import TableValidationError
from aln_schemas.tables import ENTITIES
from aln_schemas.tables.writes import Append, TableWrite


def test_graph_has_every_edge_kind(scored_workspace):
    run_query = scored_workspace.run_query

    def get_tails(head, relation):
        edges = "triples join entities h on head = h.entity join entities t on tail = t.entity"
        return run_query(f"select distinct kind, t.key from {edges} where h.key = '{head}' and relation = '{relation}'")

    ((category,),) = run_query("select value from items where item_id = 'S0' and name = 'category'")
    assert get_tails("S0", "brand") == [("attribute", "brand=tea-1")]
    assert get_tails("S0", "category") == [("attribute", f"tea > {category}")]
    assert get_tails(f"tea > {category}", "within") == [("hierarchy", "tea")]
    assert get_tails("T0", "service") == [("service", "travel")]

    totals = "select user_id, count(*), sum(value) from events where service = 'shop' and action = 'buy' group by 1"
    ((user_id, _, spend),) = run_query(f"{totals} order by 2 desc, 1 limit 1")
    ((age,),) = run_query(f"select value from users where user_id = '{user_id}' and name = 'age'")
    assert get_tails(user_id, "age") == [("demographic", f"age={age}")]
    assert get_tails(user_id, "shop/spend") == [("behaviour", f"spend={2 ** (int(spend).bit_length() - 1)}+")]

    edge_counts = run_query("select relation, sum(events)::int from triples where kind = 'action' group by 1")
    event_counts = run_query("select service || '/' || action, count(*) from events group by 1")
    assert sorted(edge_counts) == sorted(event_counts)


def test_new_entities_are_appended_and_id_collision_fails(small_workspace, spark, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    header = "customer_id,sku,at,event,price\n"
    command = ("run", "--stage=ingest", "--stage=triples", "--as-of=2026-02-28")
    previous_entities = set(workspace.run_query("select type, key from entities"))
    workspace.write_file("raw/shop/new.csv", header + "first,new-item,2026-02-27 10:00,order,1")

    workspace.run_command(*command)

    entities = set(workspace.run_query("select type, key from entities"))
    assert entities >= previous_entities | {("user", "first"), ("item", "new-item")}
    assert workspace.run_query("select count(*) = count(distinct entity) from entities") == [(True,)]
    edge_kinds = workspace.run_query("select kind from triples join entities on head = entity where key = 'new-item'")
    assert edge_kinds == [("service",)]

    ((entity_id,),) = spark.sql("select xxhash64('user', '', 'second')").collect()
    colliding_entity = {"entity": entity_id, "type": "user", "service": "", "key": "another"}
    workspace.create_context().tables.commit_unvalidated(TableWrite(ENTITIES, [colliding_entity], Append()))
    workspace.write_file("raw/shop/newer.csv", header + "second,new-item,2026-02-27 11:00,order,1")

    error = workspace.run_command(*command, exit_code=1).error

    assert isinstance(error, TableValidationError)
    assert error.table_name == "entities"
    assert [failure.expectation for failure in error.failures] == ["expect_column_values_to_be_unique"]


def test_small_log_writes_one_file_per_month(empty_workspace):
    workspace = empty_workspace
    workspace.write_file("aln.yaml", "events: {log: {service: s, path: logs, user: u, item: i, time: t, action: buy}}")
    months = [f"{year}-{month:02}" for year in range(2019, 2026) for month in range(1, 13)]
    for file_index in range(3):
        rows = (f"u{file_index}{user_index},a,{month}-03" for month in months for user_index in range(5))
        workspace.write_file(f"logs/{file_index}.csv", "\n".join(["u,i,t", *rows]))

    workspace.run_command("run", "--as-of=2026-01-01", "--stage=ingest", "--stage=triples")

    assert workspace.run_query("select accepted from loads") == [(5 * len(months),)] * 3
    assert workspace.run_query("select sum(events)::int from triples") == [(15 * len(months),)]
    for table in ("events", "triples/kind=action"):
        assert len(list(workspace.root.glob(f"lake/{table}/month=*/*.parquet"))) == len(months)


@pytest.mark.parametrize("purchase_actions", [["paid"], ["order", "paid"]])
def test_return_undoes_configured_conversion(purchase_actions, empty_workspace):
    workspace = empty_workspace
    workspace.write_file(
        "aln.yaml",
        "events: {log: {service: shop, path: log.csv, user: u, item: i, time: t, action: {column: a}}}\n"
        "training: {conversions: [paid]}",
    )
    rows = [f"u{index},tea,2026-03-01,{action}" for index in range(3) for action in ["view", *purchase_actions]]
    rows += ["u0,tea,2026-03-02,review", "u0,tea,2026-03-03,return"]
    workspace.write_file("log.csv", "\n".join(["u,i,t,a", *rows]))

    workspace.run_command("run", "--as-of=2026-03-04", "--stage=ingest", "--stage=triples", "--stage=snapshot")

    (edge_directory,) = workspace.root.glob("lake/artifacts/snapshots/*/users")
    relations = pq.read_table(edge_directory)["relation"].to_pylist()
    action_counts = Counter(name.removeprefix("action:shop/") for name in relations if name.startswith("action:"))
    assert action_counts == {"view": 3, "review": 1} | dict.fromkeys(purchase_actions, 2)
