"""Eligibility: lists, filters, exclusions, campaign dates and the holdout."""

import json
import re
from datetime import timedelta
from hashlib import sha256

import openpyxl
import pytest

LIST_SEEDS = "seeds: {file: seeds/music-club.csv}\n"
TEA_SEEDS = "seeds: {service: shop, action: buy, items: {brand: tea-1}, days: 90}\n"
STAFF_IDS = [f"{user:08}" for user in range(300)]


@pytest.fixture(scope="module")
def completed_run(scored_workspace, dataset, tmp_path_factory):
    """A workspace with one campaign for each feature, and the result of its run."""
    workspace = scored_workspace.copy_to(tmp_path_factory.mktemp("campaigns") / "workspace")
    seed_ids = (workspace.root / "seeds/music-club.csv").read_text().split()[1:]
    workbook = openpyxl.Workbook()
    email_rows = [["A", f" Member{user_id}@Example.com"] for user_id in [*seed_ids, seed_ids[0]]]
    for row in [["Our club"], [], ["Name", "E-mail"], *email_rows, ["B", "unknown@example.com"]]:
        workbook.active.append(row)
    workbook.save(workspace.root / "club.xlsx")
    hashes = (sha256(f"member{user_id}@example.com".encode()).hexdigest().upper() for user_id in seed_ids)
    workspace.write_file("hashed.csv", "\n".join(hashes))
    workspace.write_file("staff.csv", "\n".join(STAFF_IDS))
    as_of = dataset.end_date
    exclusions = "[{service: books, action: buy, days: 7}, {file: staff.csv}, {campaign: first}, {campaign: past}]"
    campaigns = {
        "by-email": "seeds: {file: club.xlsx}\nsize: 5%",
        "by-hash": "seeds: {file: hashed.csv}\nsize: 5%",
        "first": TEA_SEEDS + "size: 200\nholdout: 25%",
        "filtered": TEA_SEEDS + f"size: 150\nonly: {{region: [north, south]}}\nexclude: {exclusions}",
        "oversized": TEA_SEEDS + "size: 5000\nonly: {region: north, age: 55+}\nexclude: {campaign: music-club}",
        "past": LIST_SEEDS + f"size: 10\nend: {as_of - timedelta(1)}",
        "later": LIST_SEEDS + f"size: 10\nstart: {as_of + timedelta(1)}",
        "last-day": LIST_SEEDS + f"size: 10\nstart: {as_of}\nend: {as_of}",
    }
    for name, text in campaigns.items():
        workspace.write_file(f"campaigns/{name}.yaml", text)
    return workspace, workspace.run_command("run", "--as-of", as_of)


@pytest.fixture
def workspace(completed_run):
    return completed_run[0]


def list_members(workspace, campaign, table="audiences"):
    rows = workspace.run_query(f"select user_id from {table} where campaign = '{campaign}' order by rank")
    return [user_id for (user_id,) in rows]


def query_user_ids(workspace, query):
    return {user_id for (user_id,) in workspace.run_query(query)}


def test_ids_emails_and_hashes_select_same_seeds(completed_run):
    workspace, result = completed_run
    expected_members = list_members(workspace, "music-club")
    assert list_members(workspace, "by-email") == list_members(workspace, "by-hash") == expected_members != []
    funnel_query = "select seed_rows, distinct_seeds, seeds from campaign_runs where campaign = 'by-email'"
    assert workspace.run_query(funnel_query) == [(42, 41, 40)]
    assert "train    up to date" in result.stderr


def test_size_is_exact_after_all_filters(workspace, dataset):
    recent_book_buyers = query_user_ids(
        workspace,
        "select user_id from events "
        f"where service = 'books' and action = 'buy' and day >= '{dataset.end_date - timedelta(7)}'",
    )
    users = dataset.generate_users(0).to_pylist()
    users_by_funnel_step = {
        "past_customers": query_user_ids(
            workspace,
            "select user_id from events join items using (service, item_id) "
            "where action = 'buy' and service = 'shop' and items.value = 'tea-1'",
        ),
        "excluded": {*STAFF_IDS, *list_members(workspace, "first"), *recent_book_buyers},
        "opted_out": set((workspace.root / "raw/unsubscribed.csv").read_text().split()[1:]),
        "outside_only": {user["user"] for user in users if user["region"] not in ("north", "south")},
    }
    result = workspace.run_command("sql", "--format=json", "from campaign_runs where campaign = 'filtered'")
    (run,) = json.loads(result.stdout)
    run["past_customers"] += run["seeds"]

    ineligible_users = set()
    for step, step_users in users_by_funnel_step.items():
        assert run[step] == len(step_users - ineligible_users) > 0
        ineligible_users |= step_users
    members = list_members(workspace, "filtered")
    assert len(members) == 150 and ineligible_users.isdisjoint(members)
    assert run["eligible"] == dataset.user_count - len(ineligible_users)


def test_shortfall_is_reported(completed_run, dataset):
    workspace, result = completed_run
    members = list_members(workspace, "oversized")
    assert re.search(rf"oversized: {len(members)} .* 5,000", result.stderr)
    users = dataset.generate_users(0).take(list(map(int, members))).to_pylist()
    assert {(user["region"], user["age"]) for user in users} == {("north", "55+")}
    assert set(members).isdisjoint(list_members(workspace, "music-club"))


def test_holdout_is_hashed_and_never_current(workspace):
    expected_members = [
        user_id
        for user_id in list_members(workspace, "first")
        if int(sha256(f"first/{user_id}".encode()).hexdigest()[:8], 16) >= 2**32 / 4
    ]
    assert list_members(workspace, "first", "current_audiences") == expected_members
    assert 130 < len(expected_members) < 170
    assigned_users = query_user_ids(
        workspace, "select user_id from assignments where campaign = 'first' and not holdout"
    )
    assert assigned_users == set(expected_members)


def test_explain_reports_evidence_or_exclusion_reason(workspace):
    def explain_user(user_id, campaign="filtered"):
        return workspace.run_command("explain", campaign, user_id).stdout

    def find_user(table, condition):
        return min(query_user_ids(workspace, f"select user_id from {table} where {condition}"))

    top_member_explanation = explain_user(list_members(workspace, "filtered")[0])
    assert "rank 1 of 150" in top_member_explanation
    assert re.search(r"tea.*% of seeds.*\n +(buy|click|favorite) Tea ", top_member_explanation)
    assert "holdout" in explain_user(find_user("audiences", "campaign = 'first' and holdout"), "first")
    assert "buy in shop (brand tea-1) within 90 days" in explain_user(find_user("seeds", "campaign = 'filtered'"))
    for reason in ("past customer", "listed in staff.csv", "in the audience of first", "buy in books within 7 days"):
        assert reason in explain_user(find_user("exclusions", f"campaign = 'filtered' and reason = '{reason}'"))
    assert "opted out" in explain_user("00000007")
    assert "`only`: region north or south" in explain_user(find_user("users", "value = 'east'"))
    assert "No user with this id" in explain_user("' or true --")
    labeled_users = " union ".join(
        f"select user_id from {table}" for table in ("audiences", "seeds", "exclusions", "opt_outs")
    )
    explanation = explain_user(find_user("users", f"value = 'north' and user_id not in ({labeled_users})"))
    assert "eligible" in explanation and " 150" in explanation


def test_start_and_end_dates_apply_and_assignments_persist(workspace, dataset, tmp_path):
    states_query = "select campaign, state from campaigns where campaign in ('last-day', 'later', 'past') order by 1"
    assert workspace.run_query(states_query) == [("last-day", "live"), ("later", "scheduled"), ("past", "ended")]
    later_workspace = workspace.copy_to(tmp_path / "workspace")
    for name in ("by-email", "by-hash", "filtered", "oversized"):
        (later_workspace.root / f"campaigns/{name}.yaml").unlink()

    later_workspace.run_command("run", "--as-of", dataset.end_date + timedelta(1))
    later_workspace.run_command("run", "--as-of", dataset.end_date, "--stage=consent")

    assert later_workspace.run_query(states_query) == [("last-day", "ended"), ("later", "live"), ("past", "ended")]
    assert list_members(later_workspace, "later", "current_audiences")
    assert not list_members(later_workspace, "last-day", "current_audiences")
    assignments_query = "from assignments where campaign = 'first' {} order by all"
    first_day_assignments = later_workspace.run_query(assignments_query.format(f"and as_of = '{dataset.end_date}'"))
    assert first_day_assignments == workspace.run_query(assignments_query.format(""))
    assert not later_workspace.run_query(
        "select user_id from assignments group by campaign, user_id having count(*) > 1"
    )


def test_sensitive_attribute_is_used_only_for_filtering(scored_workspace, dataset, tmp_path):
    workspace = scored_workspace.copy_to(tmp_path / "workspace")
    report_path = workspace.root / "reports/index.html"
    config = (workspace.root / "aln.yaml").read_text()
    workspace.write_file("aln.yaml", config.replace("    email:", "    sensitive: [age]\n    email:"))
    workspace.write_file("campaigns/tea-brand.yaml", TEA_SEEDS + "size: 50\nonly: {age: 18-24}")
    assert scored_workspace.run_query("from traits where name = 'age=18-24' and campaign = 'tea-brand'")
    assert "18-24" not in workspace.run_command("report").stdout + report_path.read_text()

    assert "trained" in workspace.run_command("run", "--as-of", dataset.end_date).stderr

    members = list_members(workspace, "tea-brand")
    assert set(dataset.generate_users(0).take(list(map(int, members)))["age"].to_pylist()) == {"18-24"}
    assert not workspace.run_query("from triples where relation = 'age'")
    assert not workspace.run_query("from traits where name like 'age=%'")
    metadata_paths = workspace.root.glob("lake/artifacts/vectors/*/gcn/facts.json")
    metadata = json.loads(max(metadata_paths, key=lambda path: path.stat().st_mtime).read_text())
    assert [name for name in metadata["relations"] if "demographic" in name] == ["demographic:region"]
    workspace.run_command("report")
    filtered_user = min(query_user_ids(workspace, "select user_id from users where value = '55+'"))
    explanations = [workspace.run_command("explain", "tea-brand", user).stdout for user in (members[0], filtered_user)]
    assert "`only`" in explanations[1]
    assert "18-24" not in "".join(explanations) + report_path.read_text()
