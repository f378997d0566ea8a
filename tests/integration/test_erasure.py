"""`aln erase`."""

import os
import struct
from hashlib import sha256
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

from aln_jobs.pipeline import erasure
from aln_jobs.pipeline.erasure_checkpoint import is_erasure_unfinished
from aln_schemas.errors import AmbiguousIdentifierError

USER_ID = "auth|x9q"
COOKIE = "cookie-77k"
EMAIL = "Kim.Lee@example.com"
PHONE = "202-555-0177"
AS_OF = "2026-02-28"
WEB_SOURCE = (
    "  web: {service: shop, path: web.csv, user: u, alias: a, item: i, time: t, action: buy, max_quarantined: 50%}\n"
)


def find_locations(workspace, patterns):
    """Return the tables, artifact kinds and logs in which raw bytes or decoded cells contain any of `patterns`."""
    locations = set()
    for path in [*workspace.root.glob("lake/**/*"), *workspace.root.glob("logs/*")]:
        if not path.is_file():
            continue
        content = path.read_bytes()
        if path.suffix == ".parquet":
            content += str(pq.ParquetFile(path).read().to_pydict()).encode()
        if any(pattern in content or pattern in content.lower() for pattern in patterns):
            locations.add(path.relative_to(workspace.root).parts[2 if "artifacts" in path.parts else 1])
    return locations


@pytest.fixture
def tracked_user_workspace(small_workspace, tmp_path):
    """A workspace with the data of USER_ID in every kind of table, artifact, temporary directory and log."""
    workspace = small_workspace.copy_to(tmp_path / "workspace", with_lake=False)
    config_text = (workspace.root / "aln.yaml").read_text()
    workspace.write_file("aln.yaml", config_text.replace("events:\n", "events:\n" + WEB_SOURCE))
    lines = [
        "u,a,i,t",
        *(f"{USER_ID},{COOKIE},S{8 * index},2026-02-2{index}" for index in range(1, 6)),
        f",{COOKIE},S16,2026-01-05",
        f"{USER_ID},,S8,2026-02-01,extra",
        "other,,S8,never",
        f"other,{COOKIE}2,S8,2026-02-01",
    ]
    workspace.write_file("web.csv", "\n".join(lines))
    workspace.write_file(
        "raw/members/more.csv", f"customer_id,age,region,email,phone\n{USER_ID},55+,west,{EMAIL},{PHONE}"
    )
    workspace.write_file("campaigns/ranked.yaml", "seeds: {action: buy, items: {brand: tea-1}}\nsize: 100%")
    workspace.write_file("campaigns/seeded.yaml", "seeds: {action: buy, items: {id: S8}}\nsize: 5\nscorer: similarity")
    workspace.run_command("run", "--as-of", AS_OF)
    for destination in ("csv", "meta"):
        workspace.run_command("export", "ranked", "--to", destination, "--out", workspace.root / destination)
    workspace.write_file("raw/unsubscribed.csv", f"customer_id\n{USER_ID}\n{EMAIL.upper()}")
    workspace.run_command("run", "--stage=consent")
    workspace.write_file("logs/spark.log", f"a stack trace with {USER_ID}")
    workspace.write_file("lake/contacts/partial.parquet#1", USER_ID)
    for directory_name in ("drafts", ".half-deleted.draft"):
        workspace.write_file(f"lake/{directory_name}/rows", USER_ID)
    return workspace


def test_erased_user_is_in_no_file_and_is_not_reloaded(tracked_user_workspace):
    workspace = tracked_user_workspace
    ((entity_id,),) = workspace.run_query(f"select entity from entities where key = '{USER_ID}'")
    texts = (USER_ID, EMAIL, PHONE, str(entity_id), f"{COOKIE}'", f'{COOKIE}"')
    patterns = [*(text.lower().encode() for text in texts), struct.pack("<q", entity_id)]
    expected_locations = {"snapshots", "models", "vectors", "quarantine", "links", "sent", "seeds", "consents"}
    assert find_locations(workspace, patterns) >= expected_locations
    other_events_query = f"select * exclude (loaded_at) from events where user_id != '{USER_ID}' order by all"
    other_events = workspace.run_query(other_events_query)
    model_versions = workspace.run_query("select model_version from models")

    with patch.object(erasure, "erase_from_artifact", side_effect=OSError("No space left on device")):
        workspace.run_command("erase", EMAIL, exit_code=1)
    assert not workspace.run_query(f"from audiences where user_id = '{USER_ID}'")
    assert is_erasure_unfinished(workspace.create_context())
    workspace.run_command("run", "--stage=consent")

    assert not is_erasure_unfinished(workspace.create_context())
    assert find_locations(workspace, patterns) == set()
    # The hash that a platform received stays until the next export removes it there.
    sent_hash = sha256(EMAIL.lower().encode()).hexdigest()
    assert find_locations(workspace, [sent_hash.encode()]) == {"sent"}
    workspace.run_command("export", "ranked", "--to=meta", "--out", workspace.root / "meta")
    assert sent_hash in (workspace.root / "meta/removed.csv").read_text()

    for name in ("web.csv", "raw/members/more.csv", "raw/unsubscribed.csv"):
        os.utime(workspace.root / name)
    (workspace.root / "campaigns/seeded.yaml").unlink()
    assert "7 erased" in workspace.run_command("run", "--as-of", AS_OF).stderr
    workspace.run_command("backfill", "tea", "--from", "2026-03-01", "--to=2026-03-01")
    assert find_locations(workspace, patterns) == set()
    assert workspace.run_query(other_events_query) == other_events
    assert workspace.run_query("select model_version from models") == model_versions
    assert sorted(workspace.run_query("select raw from quarantine")) == [("(erased)",), ("other,,S8,never",)]


def test_erase_by_local_id_before_first_load(empty_workspace):
    workspace = empty_workspace
    workspace.write_file(
        "aln.yaml",
        "events: {log: {service: s, path: log.csv, user: u, item: i, time: t, action: buy}}\n"
        "identities: {ids: {service: s, path: ids.csv, alias: local, user: id}}\n"
        "users: {all: {path: users.csv, user: id, email: mail}}",
    )
    workspace.write_file("log.csv", "u,i,t\n" + "\n".join(f"T{number},a,2026-03-01" for number in range(1, 5)))
    workspace.write_file("ids.csv", "local,id\nT1,ann\nT3,kim\nT4,retained")
    workspace.write_file("users.csv", "id,mail\nkim,kim@example.com\nann,\nretained,")

    assert "2 of the 3" in workspace.run_command("erase", "T1", "T2", "kim@example.com").stdout
    workspace.run_command("run", "--stage=ingest")

    assert workspace.run_query("select user_id from events union select user_id from users") == [("retained",)]
    assert workspace.run_query("select user_key from waiting_events union select user_key from links") == [("T4",)]


@pytest.fixture
def colliding_ids_workspace(empty_workspace):
    """101 is a user id, and also the travel id of user 103."""
    empty_workspace.write_file(
        "aln.yaml",
        "events:\n"
        "  orders: {service: shop, path: orders.csv, user: u, item: i, time: t, action: buy}\n"
        "  trips: {service: travel, path: trips.csv, user: u, item: i, time: t, action: click}\n"
        "identities: {links: {service: travel, path: links.csv, alias: local, user: u}}",
    )
    order_lines = (f"{user_id},a,2026-03-01" for user_id in (101, 102, 103))
    empty_workspace.write_file("orders.csv", "\n".join(["u,i,t", *order_lines]))
    empty_workspace.write_file("trips.csv", "u,i,t\n101,h,2026-03-01\n102,h,2026-03-01")
    empty_workspace.write_file("links.csv", "local,u\n101,103")
    empty_workspace.run_command("run", "--stage=ingest")
    return empty_workspace


@pytest.mark.parametrize(
    ("option", "remaining_users"), [("--user-id", ["102", "103"]), ("--service=travel", ["101", "102"])]
)
def test_ambiguous_id_needs_option_and_erasure_is_idempotent(option, remaining_users, colliding_ids_workspace):
    workspace = colliding_ids_workspace

    def read_users():
        return [user_id for (user_id,) in workspace.run_query("select distinct user_id from events order by 1")]

    def assert_ambiguous(identifier):
        error = workspace.run_command("erase", identifier, exit_code=2).error
        assert isinstance(error, AmbiguousIdentifierError)
        assert error.identifier == identifier

    assert_ambiguous("101")
    assert_ambiguous("102")  # also an unlinked travel id
    assert read_users() == ["101", "102", "103"]
    assert not workspace.run_query("from erased")

    workspace.run_command("erase", option, "101")
    hashes = workspace.run_query("from erased order by all")
    workspace.run_command("erase", option, "101")
    assert_ambiguous("101")

    assert read_users() == remaining_users
    assert workspace.run_query("from erased order by all") == hashes
