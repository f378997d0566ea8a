"""Whole runs on generated logs."""

import json
import math
import random
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pytest

from aln_jobs.audiences.errors import CampaignScoringError, TooFewSeedsError
from aln_jobs.onboarding.demo.generator import INTEREST_CLUSTERS
from aln_jobs.pipeline.definitions import STAGES
from aln_schemas.errors import CampaignError, SettingsError
from aln_schemas.scorers import SCORER_NAMES

AUDIENCES_QUERY = "select * from audiences order by campaign, as_of, rank"
MODEL_VERSIONS_QUERY = "select distinct model_version from audiences"
TEA_BUYERS_QUERY = """select user_id from events join items using (service, item_id)
    where action = 'buy' and service = 'shop' and items.value = 'tea-1' """
TEA_SEEDS = "seeds: {service: shop, action: buy, items: {brand: tea-1}, days: 90}\n"
SHOP_HEADER = "customer_id,sku,at,event,price"


@pytest.fixture
def workspace(scored_workspace, tmp_path):
    return scored_workspace.copy_to(tmp_path / "workspace")


def query_user_ids(workspace, query):
    return {user_id for (user_id,) in workspace.run_query(query)}


def compute_cluster_share(workspace, dataset, campaign, cluster):
    """Return the share of the campaign's members whose primary or secondary interest is `cluster`."""
    user_ids = query_user_ids(workspace, f"select user_id from current_audiences where campaign = '{campaign}'")
    members = dataset.generate_users(0).take([int(user_id) for user_id in user_ids if user_id.isdigit()])
    index = INTEREST_CLUSTERS.index(cluster)
    return np.mean(
        (members["interest_cluster"].to_numpy() == index) | (members["secondary_cluster"].to_numpy() == index)
    )


def group_errors_by_campaign(result):
    return {error.campaign_name: error for error in result.error.errors if isinstance(error, CampaignScoringError)}


@pytest.mark.parametrize(
    ("campaign", "cluster"), [("tea-brand", "tea"), ("camping-trips", "camping"), ("music-club", "music")]
)
def test_audience_recovers_interest_cluster(campaign, cluster, scored_workspace, dataset):
    assert compute_cluster_share(scored_workspace, dataset, campaign, cluster) > 0.75  # 0.23 by chance


def test_rule_audience_has_exact_size_and_no_customers(scored_workspace, dataset):
    customers = query_user_ids(scored_workspace, TEA_BUYERS_QUERY)
    seeds = query_user_ids(
        scored_workspace, f"{TEA_BUYERS_QUERY} and events.day >= '{dataset.end_date - timedelta(90)}'"
    )
    members = scored_workspace.run_query(
        "select user_id, rank, score from audiences where campaign = 'tea-brand' order by rank"
    )
    opted_out = query_user_ids(scored_workspace, "select user_id from opt_outs")
    eligible_count = dataset.user_count - len(customers | opted_out)

    assert len(seeds) < len(customers)
    funnel = scored_workspace.run_query("select seeds, eligible from campaign_runs where campaign = 'tea-brand'")
    assert funnel == [(len(seeds), eligible_count)]
    assert [rank for _, rank, _ in members] == list(range(1, math.ceil(eligible_count / 20) + 1))
    assert members == sorted(members, key=lambda member: (-member[2], member[0]))
    assert customers.isdisjoint(user_id for user_id, _, _ in members)


def test_list_audience_excludes_seeds_and_counts_cold_seeds(scored_workspace):
    seeds = set((scored_workspace.root / "seeds/music-club.csv").read_text().split()[1:])
    members = query_user_ids(scored_workspace, "select user_id from audiences where campaign = 'music-club'")
    active_users = query_user_ids(scored_workspace, "select distinct user_id from events")

    assert members and seeds.isdisjoint(members)
    cold_seeds = scored_workspace.run_query("select cold_seeds from campaign_runs where campaign = 'music-club'")
    assert cold_seeds == [(len(seeds - active_users),)]


def test_second_run_writes_nothing_and_needs_no_pyspark(workspace, dataset):
    modification_times = workspace.get_modification_times()
    # With None in sys.modules, any import of PySpark raises an error.
    script = "import sys; sys.modules['pyspark'] = None; from aln_jobs.cli.main import main; main()"
    command = [sys.executable, "-c", script, "run", "--as-of", str(dataset.end_date)]

    process = subprocess.run(command, cwd=workspace.root, check=False, capture_output=True, text=True)

    assert process.returncode == 0, process.stderr
    assert process.stderr.count("up to date") == len(STAGES)
    assert workspace.get_modification_times() == modification_times


def test_audiences_ignore_later_events_file_order_and_partitioning(scored_workspace, dataset, tmp_path, spark):
    workspace = scored_workspace.copy_to(tmp_path / "workspace", with_lake=False)
    log_path = workspace.root / "raw/shop/0000.csv"
    header, *rows = log_path.read_text().splitlines()
    rows += [
        f"{user:08},{item},{dataset.end_date} 00:00:00,order,9"
        for user in range(1500, 2500)
        for item in ("S0", "brand-new")
    ]
    random.Random(0).shuffle(rows)
    log_path.unlink()
    for index in range(3):
        workspace.write_file(f"raw/shop/{index}.csv", "\n".join([header, *rows[index::3]]))
    partition_count = spark.conf.get("spark.sql.shuffle.partitions")
    spark.conf.set("spark.sql.shuffle.partitions", 3)
    try:
        workspace.run_command("run", "--as-of", dataset.end_date)
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", partition_count)
    assert workspace.run_query(AUDIENCES_QUERY) == scored_workspace.run_query(AUDIENCES_QUERY)


def test_model_is_reused_within_period_and_warm_starts_next(workspace, dataset):
    def list_models():
        return workspace.run_query("select distinct as_of, model_version from audiences order by 1")

    next_day = dataset.end_date + timedelta(1)
    monday = dataset.end_date + timedelta(6)
    events = [f"newcomer,S{8 * index},{dataset.end_date} 12:00:00,order,9" for index in range(1, 40) if index % 6]
    workspace.write_file("raw/shop/new.csv", "\n".join([SHOP_HEADER, *events]))
    wide_campaign = workspace.write_file("campaigns/wide.yaml", TEA_SEEDS + "size: 15%")
    assert "1 file:" in workspace.run_command("run", "--as-of", next_day).stderr
    (_, first_version), (_, second_version) = list_models()
    assert first_version == second_version
    memberships = workspace.run_query("select campaign, as_of from current_audiences where user_id = 'newcomer'")
    assert ("wide", str(next_day)) in memberships
    wide_campaign.unlink()

    workspace.run_command("run", "--as-of", monday, "--campaign", "tea-brand")
    assert list_models()[-1] == (str(monday), first_version)
    assert len(workspace.create_context().models.list_records()) == 1
    workspace.run_command("run", "--as-of", monday)
    record = workspace.create_context().models.list_records()[-1]
    assert (record.training_day, record.parent) == (str(monday), first_version)
    assert list_models()[-1] == (str(monday), record.version)
    assert compute_cluster_share(workspace, dataset, "tea-brand", "tea") > 0.75

    workspace.write_file("campaigns/tea-brand.yaml", TEA_SEEDS + "size: 3")
    workspace.run_command("run", "--as-of", next_day)
    assert workspace.run_query("select distinct as_of from current_audiences") == [(str(monday),)]
    assert workspace.run_query("select distinct as_of from traits where campaign != 'wide'") == [(str(monday),)]


def test_bot_events_leave_snapshot_unchanged(workspace, dataset):
    events = (
        f"bot,S{index % 400},{dataset.end_date - timedelta(1 + index % 97)} {index % 24:02}:{index % 59:02}:00,order,1"
        for index in range(60_000)
    )
    workspace.write_file("raw/shop/bot.csv", "\n".join([SHOP_HEADER, *events]))

    result = workspace.run_command(
        "run", "--as-of", dataset.end_date, "--stage=ingest", "--stage=triples", "--stage=snapshot"
    )

    assert "60,000 accepted" in result.stderr and "bot" in result.stderr
    assert len(list(workspace.root.glob("lake/artifacts/snapshots/2*"))) == 1  # a snapshot is named after its edges


def test_model_with_worse_validation_loss_is_rejected(workspace, scored_workspace, dataset):
    monday = dataset.end_date + timedelta(6)
    workspace.run_command("run", "--as-of", monday, "--stage", "triples", "--stage", "snapshot")
    (manifest_path,) = workspace.root.glob(f"lake/artifacts/snapshots/{monday}-*/manifest.json")
    manifest = json.loads(manifest_path.read_text())
    manifest["training"] |= {"learning_rate": 1e4, "max_epochs": 1}
    manifest_path.write_text(json.dumps(manifest))

    result = workspace.run_command("run", "--as-of", monday)

    parent, record = workspace.create_context().models.list_records()
    assert (record.version, record.rejected_snapshot) == (parent.version, manifest_path.parent.name)
    assert parent.version in result.stderr
    assert workspace.run_query(MODEL_VERSIONS_QUERY) == scored_workspace.run_query(MODEL_VERSIONS_QUERY)
    assert workspace.run_query("select distinct as_of from current_audiences") == [(str(monday),)]
    assert workspace.run_command("run", "--as-of", monday).stderr.count("up to date") == len(STAGES)


def test_seed_values_and_cold_seed_attributes_shape_audience(workspace, dataset):
    users = dataset.generate_users(0).to_pylist()
    tea_users, music_users = (
        [user["user"] for user in users if user["interest_cluster"] == INTEREST_CLUSTERS.index(cluster)][:30]
        for cluster in ("tea", "music")
    )
    for name, (tea_value, music_value) in {"tea": ("1.200,50", "8"), "music": ("0,5", "1.000")}.items():
        rows = [f"{user};{tea_value}" for user in tea_users] + [f"{user};{music_value}" for user in music_users]
        workspace.write_file(f"{name}.csv", "\n".join(["Customers", "Customer ID;Life-time value", *rows]))
        workspace.write_file(f"campaigns/{name}.yaml", f"seeds: {{file: {name}.csv, value: lifetime_value}}\nsize: 80")
    cold_users = [user["user"] for user in users if not user["activity"] and user["region"] == "east"]
    workspace.write_file("cold.csv", "\n".join(cold_users))
    workspace.write_file("campaigns/cold.yaml", "seeds: {file: cold.csv}\nsize: 80")
    workspace.write_file("campaigns/spenders.yaml", TEA_SEEDS.replace("90", "90, by_value: true") + "size: 5%")
    for name, value in {"text": "lots", "ambiguous": "1,234", "blank": ""}.items():
        workspace.write_file(f"{name}.csv", "\n".join(["id;worth", *(f"{user};{value}" for user in tea_users)]))
        workspace.write_file(f"campaigns/{name}.yaml", f"seeds: {{file: {name}.csv, value: worth}}\nsize: 80")

    result = workspace.run_command("run", "--as-of", dataset.end_date, exit_code=1)

    errors = group_errors_by_campaign(result)
    assert isinstance(result.error, CampaignError) and errors.keys() == {"text", "ambiguous", "blank"}
    assert "campaigns/text.yaml: text.csv: 30 " in str(errors["text"])
    assert "blank.csv" in str(errors["blank"]) and "seeds.value" in str(errors["blank"])
    assert "ambiguous.csv" in str(errors["ambiguous"]) and "seeds.decimal" in str(errors["ambiguous"])
    assert "train    up to date" in result.stderr
    for cluster, other_cluster in (("tea", "music"), ("music", "tea")):
        assert compute_cluster_share(workspace, dataset, cluster, cluster) > 0.75
        assert compute_cluster_share(workspace, dataset, cluster, other_cluster) < 0.4
    cold_members = query_user_ids(workspace, "select user_id from current_audiences where campaign = 'cold'")
    assert np.mean([users[int(user_id)]["region"] == "east" for user_id in cold_members]) > 0.35  # 0.2 by chance
    ranking = "select user_id from current_audiences where campaign = '{}' order by rank"
    assert workspace.run_query(ranking.format("spenders")) != workspace.run_query(ranking.format("tea-brand"))
    assert compute_cluster_share(workspace, dataset, "spenders", "tea") > 0.75


def test_campaigns_are_edited_fail_and_are_deleted_independently(workspace, scored_workspace, dataset):
    music_query = "select * from current_audiences where campaign = 'music-club' order by rank"
    workspace.write_file("campaigns/tea-brand.yaml", TEA_SEEDS + "size: 5%\nmin_score: 1000")
    workspace.write_file("campaigns/it's all.yaml", TEA_SEEDS + "size: 100%\npast_customers: true")
    workspace.write_file("campaigns/few.yaml", "seeds: {file: seeds/few.csv}\nsize: 10")
    workspace.write_file("seeds/few.csv", "user_id\n00000001\n00000001\nunknown\n")
    for name, unknown_count in {"short": 2, "mismatched": 8}.items():
        user_ids = [*(f"{user:08}" for user in range(8)), *map(str, range(unknown_count))]
        workspace.write_file(f"{name}.csv", "\n".join(user_ids))
        workspace.write_file(f"campaigns/{name}.yaml", f"seeds: {{file: {name}.csv}}\nsize: 10")
    workspace.write_file("campaigns/typo.yaml", TEA_SEEDS + "sise: 10")
    workspace.write_file("campaigns/bad-action.yaml", TEA_SEEDS.replace("buy", "purchase") + "size: 10")
    (workspace.root / "seeds/music-club.csv").unlink()
    (workspace.root / "campaigns/camping-trips.yaml").unlink()

    result = workspace.run_command("run", "--as-of", dataset.end_date, exit_code=1)

    errors = group_errors_by_campaign(result)
    assert all(isinstance(error, TooFewSeedsError) for error in errors.values())
    assert {name: error.seed_count for name, error in errors.items()} == {"few": 1, "mismatched": 8, "bad-action": 0}
    assert "seeds/few.csv has 3 rows: 2 distinct, 1 known" in str(errors["few"])
    assert "buy, click, favorite" in str(errors["bad-action"])
    config_error, list_error = (error for error in result.error.errors if error not in errors.values())
    assert isinstance(config_error, SettingsError) and "campaigns/typo.yaml" in str(config_error)
    assert config_error.key == "sise"
    assert "campaigns/music-club.yaml" in str(list_error) and "seeds/music-club.csv" in str(list_error)
    ineligible_users = scored_workspace.run_query(
        "select user_id from seeds where campaign = 'tea-brand' union select user_id from opt_outs"
    )
    assert workspace.run_query("select campaign, count(*) from current_audiences group by 1 order by 1") == [
        ("it's all", dataset.user_count - len(ineligible_users)),
        ("music-club", len(scored_workspace.run_query(music_query))),
        ("short", 10),
    ]
    assert workspace.run_query("select count(*) from audiences where campaign = 'tea-brand'") == [(0,)]
    assert workspace.run_query(music_query) == scored_workspace.run_query(music_query)
    status_query = "select state, seed_rows, distinct_seeds, seeds from campaigns where campaign = 'few'"
    assert workspace.run_query(status_query) == [("failing", 3, 2, 1)]
    assert workspace.run_query("select state from campaigns where campaign = 'camping-trips'") == [("deleted",)]
    status = workspace.run_command("status").stdout
    assert "`score`" in status and "seeds/music-club.csv" in status


def test_other_scorers_extend_current_model(workspace, scored_workspace, dataset):
    seeds = "seeds: {file: seeds/music-club.csv}\n"
    scorers = [name for name in SCORER_NAMES if name != "ranker"]
    for scorer in scorers:
        workspace.write_file(f"campaigns/{scorer}.yaml", f"{seeds}size: 100\nscorer: {scorer}")
    workspace.write_file("campaigns/threshold.yaml", f"{seeds}size: 100%\nscorer: similarity\nmin_score: 0.5")

    workspace.run_command("run", "--as-of", dataset.end_date)

    shares = {scorer: compute_cluster_share(workspace, dataset, scorer, "music") for scorer in scorers}
    assert shares.pop("most_active") < 0.4
    assert min(shares.values()) > 0.7, shares
    ((member_count, min_score, max_score),) = workspace.run_query(
        "select count(*), min(score), max(score) from audiences where campaign = 'threshold'"
    )
    assert 0 < member_count < dataset.user_count / 2 and 0.5 <= min_score < max_score <= 1
    assert workspace.run_query(MODEL_VERSIONS_QUERY) == scored_workspace.run_query(MODEL_VERSIONS_QUERY)


def test_empty_history_window_reports_event_range(workspace, dataset):
    error = workspace.run_command("run", "--as-of=2020-01-01", exit_code=2).error
    assert isinstance(error, SettingsError)
    assert str(dataset.end_date - timedelta(dataset.day_count)) in str(error)
    assert str(dataset.end_date - timedelta(1)) in str(error)


def test_run_with_one_day_of_events_and_no_item_catalog(empty_workspace):
    workspace = empty_workspace
    mapping = "service: s, user: u, item: i, time: t, action: buy"
    workspace.write_file(
        "aln.yaml", f"events: {{a: {{path: log.csv, {mapping}}}, b: {{path: log2.csv, quantity: n, {mapping}}}}}"
    )
    rows = [
        f"u{user},{'ab'[user % 2]}{item},2026-03-01" for user in range(60) for item in range(6) if (user + item) % 5
    ]
    rows += [f"u{user},tea,2026-03-01" for user in range(0, 24, 2)]
    workspace.write_file("log.csv", "\n".join(["u,i,t", *rows]))
    workspace.write_file("log2.csv", "u,i,t,n\nu30,a1,2026-03-01,-1")
    first_result = workspace.run_command("run", "--as-of", "2026-03-02")
    assert "campaigns/NAME.yaml" in first_result.stderr
    assert "0 pseudo-campaigns" in first_result.stderr
    ((model_version, ranker_recall),) = workspace.run_query("select model_version, ranker_recall from models")
    assert ranker_recall is None
    assert model_version in workspace.run_command("status").stdout
    workspace.write_file(
        "campaigns/tea.yaml", "seeds: {action: buy, items: {id: tea}}\nsize: 15\nexclude: {action: return}"
    )
    workspace.write_file("campaigns/all.yaml", "seeds: {service: s, action: buy}\nsize: 15")

    result = workspace.run_command("run", "--as-of", "2026-03-02")

    assert "all: 0 users" in result.stderr
    assert workspace.run_query("select members, wanted from campaign_runs where campaign = 'all'") == [(0, 15)]
    members = workspace.run_query("select user_id from current_audiences")
    assert len(members) == 15
    assert workspace.run_query("select user_id, reason from exclusions") == [("u30", "return in s")]
    assert all(int(user_id[1:]) % 2 == 0 for (user_id,) in members)


def test_demo_rejects_non_empty_directory(empty_workspace):
    empty_workspace.write_file("notes.txt", "content")
    error = empty_workspace.run_command("demo", empty_workspace.root, exit_code=2).error
    assert isinstance(error, SettingsError) and str(empty_workspace.root) in str(error)
    assert [path.name for path in empty_workspace.root.iterdir()] == ["notes.txt"]
