"""Opt-outs and exports."""

import csv
from datetime import timedelta
from hashlib import sha256
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

from aln_jobs.delivery import export_files

CAMPAIGN = "it's all"
CAMPAIGN_FILE = f"campaigns/{CAMPAIGN}.yaml"
TEA_SEEDS = "seeds: {service: shop, action: buy, items: {brand: tea-1}, days: 90}\n"
CONSENT_SOURCES = """
  complaints: {path: complaints.csv, email: address}
opt_ins:
  returned: {path: returned.csv, user: id, time: at}
"""
# The first two users have the examples from the platforms' documentation.
CONTACTS = {
    "google": ("  ALEXZ@example.com ", "+1-800-555-0100"),
    "meta": ("John_Smith@gmail.com", "(650)555-1212"),
    "dots": ("J.Doe+news@GMail.com", ""),
    "no-dots": ("j.doe+news@example.com", "12345"),
    "hashed": ("AB" * 32, "cd" * 32),
    "blank": ("", "n/a"),
    "invalid": ("no-address", sha256().hexdigest()),
    "=1+1": ("first@example.com", "202-555-0150"),
    "-x7": ("second@example.com", "(202) 555 0150"),
}


def hash_text(text):
    return sha256(text.encode()).hexdigest()


def write_contacts(workspace, contacts):
    lines = (f"{user_id},,,{email},{phone}" for user_id, (email, phone) in contacts.items())
    workspace.write_file("raw/members/new.csv", "\n".join(["customer_id,age,region,email,phone", *lines]))


def read_export(workspace, destination):
    """Return the data rows of each exported file, by stem, and the `header` of members.csv."""
    directory = workspace.root / "out" / destination
    rows_by_stem = {
        stem: list(csv.reader((directory / f"{stem}.csv").read_text().splitlines()))
        for stem in ("members", "added", "removed")
    }
    data_rows = {stem: list(map(tuple, rows[1:])) for stem, rows in rows_by_stem.items()}
    return data_rows | {"header": rows_by_stem["members"][0]}


def run_export(workspace, destination, campaign=CAMPAIGN):
    workspace.run_command("export", campaign, "--to", destination, "--out", workspace.root / "out" / destination)
    return read_export(workspace, destination)


@pytest.fixture(scope="module")
def exported_workspace(scored_workspace, dataset, tmp_path_factory):
    """The users in CONTACTS are the whole audience of CAMPAIGN, which is exported once to each destination."""
    workspace = scored_workspace.copy_to(tmp_path_factory.mktemp("exported") / "workspace")
    write_contacts(workspace, CONTACTS)
    workspace.write_file("aln.yaml", (workspace.root / "aln.yaml").read_text().rstrip() + CONSENT_SOURCES)
    workspace.write_file("complaints.csv", "address\n")
    workspace.write_file("returned.csv", "id,at\n")
    workspace.write_file("others.csv", "\n".join(f"{user_id:08}" for user_id in range(dataset.user_count)))
    workspace.write_file(CAMPAIGN_FILE, TEA_SEEDS + "size: 100%\nexclude: {file: others.csv}")
    for name in ("camping-trips", "music-club"):
        (workspace.root / f"campaigns/{name}.yaml").unlink()
    lines = (f"{user_id},S8,{dataset.end_date} 09:00:00,view,1" for user_id in CONTACTS)
    workspace.write_file("raw/shop/new.csv", "\n".join(["customer_id,sku,at,event,price", *lines]))
    workspace.run_command("run", "--as-of", dataset.end_date + timedelta(1))
    for destination in ("csv", "google", "meta"):
        run_export(workspace, destination)
    return workspace


@pytest.fixture
def workspace(exported_workspace, tmp_path):
    return exported_workspace.copy_to(tmp_path / "workspace")


def test_google_export_normalizes_contacts_and_drops_invalid_ones(exported_workspace):
    export = read_export(exported_workspace, "google")
    assert export["header"] == ["Email", "Phone"]
    assert export["added"] == export["members"]
    assert not export["removed"]
    assert set(export["members"]) == {
        (
            "509e933019bb285a134a9334b8bb679dff79d0ce023d529af4bd744d47b4fd8a",
            "fb4f73a6ec5fdb7077d564cdd22c3554b43ce49168550c3b12c547b78c517b30",
        ),
        (hash_text("john_smith@gmail.com"), hash_text("+16505551212")),
        (hash_text("jdoe@gmail.com"), ""),
        (hash_text("j.doe+news@example.com"), ""),
        ("ab" * 32, "cd" * 32),
        (hash_text("first@example.com"), hash_text("+12025550150")),
        (hash_text("second@example.com"), hash_text("+12025550150")),
    }
    query = "select unreachable, bad_emails, bad_phones from exports where destination = 'google'"
    assert exported_workspace.run_query(query) == [(2, 1, 3)]


def test_meta_export_normalizes_contacts(exported_workspace):
    export = read_export(exported_workspace, "meta")
    assert export["header"] == ["email", "phone"]
    assert set(export["members"]) >= {
        (
            "62a14e44f765419d10fea99367361a727c12365e2520f32218d505ed9aa0f62f",
            "e323ec626319ca94ee8bff2e4c87cf613be6ea19919ed1364124e16807ab3176",
        ),
        (hash_text("j.doe+news@gmail.com"), ""),
    }


def test_csv_export_escapes_formulas_and_adds_exact_parquet(exported_workspace):
    csv_ids = {row[0] for row in read_export(exported_workspace, "csv")["members"]}
    parquet_ids = pq.read_table(exported_workspace.root / "out/csv/members.parquet")["user_id"].to_pylist()
    assert csv_ids == set(CONTACTS) - {"=1+1"} | {"'=1+1"}
    assert set(parquet_ids) == set(CONTACTS)


def test_export_excludes_holdout(workspace):
    expected_ids = workspace.run_query(
        "select user_id from audiences where campaign = 'tea-brand' and not holdout "
        "and as_of = (select max(as_of) from audiences) order by rank"
    )
    assert workspace.run_query("from audiences where campaign = 'tea-brand' and holdout")

    workspace.run_command("export", "tea-brand", "--out", workspace.root / "tea")

    rows = csv.DictReader((workspace.root / "tea/members.csv").read_text().splitlines())
    assert [(row["user_id"],) for row in rows] == expected_ids


def test_contact_details_are_hidden_from_sql_and_delta_logs(exported_workspace):
    assert "email" not in exported_workspace.run_command("sql", "from contacts, sent limit 0", "--format=csv").stdout
    for log_path in exported_workspace.root.glob("lake/*/_delta_log/*.json"):
        assert not any(text in log_path.read_text() for text in ("example.com", "555-01", "ab" * 16, "509e9330"))


def test_removals_use_sent_hashes_after_email_change_and_opt_out(workspace, dataset):
    changed_contacts = CONTACTS | {"dots": ("moved@example.com", ""), "meta": ("new@example.com", "6505551212")}
    write_contacts(workspace, changed_contacts)
    workspace.run_command("run", "--as-of", dataset.end_date + timedelta(1))
    # No run follows these files, so the export must load them. One opt-out names an old address, and one a new address.
    workspace.write_file("complaints.csv", "Address\nJo <JDOE@gmail.com>\nn/a\nnewest@example.com;\n")
    write_contacts(workspace, changed_contacts | {"no-dots": ("newest@example.com", "")})
    workspace.write_file("raw/unsubscribed.csv", "customer_id\n-x7\n")

    export = run_export(workspace, "google")

    shared_phone = hash_text("+12025550150")
    assert set(export["removed"]) == {
        (hash_text("jdoe@gmail.com"), ""),
        (hash_text("john_smith@gmail.com"), ""),
        (hash_text("j.doe+news@example.com"), ""),
        (hash_text("second@example.com"), shared_phone),
        ("", shared_phone),
    }
    assert set(export["added"]) == {
        (hash_text("new@example.com"), hash_text("+16505551212")),
        (hash_text("first@example.com"), ""),
    }
    assert run_export(workspace, "csv")["removed"] == [("-x7",), ("dots",), ("no-dots",)]
    assert not workspace.run_query("from opt_outs where user_id like '%@%' or user_id = 'n/a'")
    assert run_export(workspace, "google") == export | {"added": [], "removed": []}
    assert not workspace.run_query("from current_audiences where user_id in ('dots', '-x7')")


def test_opt_out_applies_until_later_opt_in(workspace):
    def is_opted_out_after(opt_out_lines, opt_in_lines):
        workspace.write_file("raw/unsubscribed.csv", f"customer_id\n{opt_out_lines}")
        workspace.write_file("returned.csv", f"id,at\n{opt_in_lines}")
        workspace.run_command("run", "--stage=consent")
        return not workspace.run_query("from current_audiences where user_id = 'meta'")

    assert is_opted_out_after("meta", "meta,2020-01-01")
    assert workspace.run_query("select count(*) from opt_outs") == [(41,)]  # 40 of them are no longer in the file
    assert not is_opted_out_after("meta", "meta,2099-01-01")
    assert is_opted_out_after("meta\nmeta", "meta,2099-01-01")


@pytest.mark.parametrize(
    ("content", "exit_code"),
    [(None, 1), ("", 1), ("other_column\n00000001\n", 2), ("customer_id\n00000001,extra\n", 1)],
    ids=["missing", "empty", "wrong_header", "malformed_row"],
)
def test_unreadable_opt_outs_stop_run_and_export(content, exit_code, workspace, dataset):
    path = workspace.write_file("raw/unsubscribed.csv", content or "")
    if content is None:
        path.unlink()
    initial_rows = workspace.run_query("from current_audiences order by all")

    for command in (
        ("run", "--as-of", dataset.end_date + timedelta(2)),
        ("export", CAMPAIGN, "--out", workspace.root / "new"),
    ):
        assert "unsubscribed" in str(workspace.run_command(*command, exit_code=exit_code).error)

    assert not (workspace.root / "new").exists()
    assert workspace.run_query("from current_audiences order by all") == initial_rows
    assert "`consent` failed" in workspace.run_command("status").stdout


def test_failed_export_leaves_no_files_and_loses_no_removal(workspace, exported_workspace):
    campaign_text = (workspace.root / CAMPAIGN_FILE).read_text()
    (workspace.root / CAMPAIGN_FILE).unlink()
    with patch.object(export_files, "_move_files", side_effect=OSError("No space left on device")):
        workspace.run_command("export", CAMPAIGN, "--to=meta", "--out", workspace.root / "new/meta", exit_code=1)
    assert not list((workspace.root / "new").iterdir())
    restored_workspace = workspace.copy_to(workspace.root.with_name("restored"))

    sent_rows = read_export(exported_workspace, "meta")["members"]
    expected_export = {"members": [], "added": [], "removed": sent_rows, "header": ["email", "phone"]}
    assert run_export(workspace, "meta") == expected_export
    # The failed export may have reached the destination, so members who return are added again.
    restored_workspace.write_file(CAMPAIGN_FILE, campaign_text)
    assert run_export(restored_workspace, "meta")["added"] == sent_rows


def test_export_rejects_directory_of_other_export(exported_workspace):
    output_directory = exported_workspace.root / "out/meta"
    error = exported_workspace.run_command("export", "tea-brand", "--out", output_directory, exit_code=2).error
    assert isinstance(error, export_files.OutputDirectoryError)
    assert error.output_directory == output_directory.resolve()
