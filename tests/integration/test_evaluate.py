"""`aln evaluate` and the ranker's training data, on generated logs."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from aln_jobs.ml.evaluation.backtest import train_backtest
from aln_jobs.ml.evaluation.pseudo_campaigns import PseudoCampaigns
from aln_jobs.ml.training.ranker_training import fit_ranker
from aln_jobs.ml.training.training_groups import build_training_groups
from aln_schemas.errors import SettingsError


@pytest.fixture(scope="module")
def evaluation(scored_workspace, dataset, tmp_path_factory):
    """A workspace after `aln evaluate`, and that command's result."""
    workspace = scored_workspace.copy_to(tmp_path_factory.mktemp("evaluation") / "workspace")
    random_users = np.random.default_rng(0).choice(dataset.user_count, 400, replace=False)
    workspace.write_file("random.csv", "\n".join(f"{user:08}" for user in random_users))
    workspace.write_file("campaigns/random.yaml", "seeds: {file: random.csv}\nsize: 10")
    workspace.write_file(
        "campaigns/none.yaml", "seeds: {service: shop, action: buy, items: {brand: unknown's}}\nsize: 10"
    )
    return workspace, workspace.run_command("evaluate", "--as-of", dataset.end_date, "--size=10%")


@pytest.fixture(scope="module")
def backtest(scored_workspace, tmp_path_factory):
    (snapshot_directory,) = scored_workspace.root.glob("lake/artifacts/snapshots/2*")
    return train_backtest(snapshot_directory, tmp_path_factory.mktemp("backtest") / "output", ["gcn"], None, {})


def query_lift(workspace, campaign, scorer):
    condition = f"campaign = '{campaign}' and scorer = '{scorer}' and measure = 'lift' and made_by = 'evaluate'"
    return workspace.run_query(f"select low, value, high from evaluations where {condition}")[0]


def test_ranker_beats_baseline_and_random_list_has_no_lift(evaluation):
    workspace, result = evaluation
    for campaign in ("tea-brand", "music-club"):
        low, ranker_lift, _ = query_lift(workspace, campaign, "ranker")
        assert low > 2 and ranker_lift > query_lift(workspace, campaign, "most_active")[1]
    for scorer in ("ranker", "xgboost", "logistic"):
        low, _, high = query_lift(workspace, "random", scorer)
        assert low < 1 < high
    assert "none had 0 seeds" in result.stderr
    assert "10%" in result.stdout and "tea-brand" in result.stdout


def test_converters_first_bought_after_cutoff(evaluation, scored_workspace, dataset):
    workspace, _ = evaluation
    cutoff = dataset.end_date - timedelta(30)
    ((expected_count,),) = workspace.run_query(f"""
        select count(*) from (
            select user_id from events join items using (service, item_id)
            where action = 'buy' and service = 'shop' and items.value = 'tea-1'
            group by 1 having min(events.day) >= '{cutoff}'
        ) where user_id in (select user_id from events where day < '{cutoff}')""")
    rows = workspace.run_query(
        "select distinct cutoff, method, converters from evaluations where campaign = 'tea-brand'"
    )
    assert rows == [(str(cutoff), "forward", expected_count)]
    audiences_query = "from audiences order by all"
    assert workspace.run_query(audiences_query) == scored_workspace.run_query(audiences_query)


def test_pseudo_campaigns_add_only_mean_rows(evaluation, dataset, tmp_path):
    original_workspace, _ = evaluation
    workspace = original_workspace.copy_to(tmp_path / "workspace")

    workspace.run_command("evaluate", "--as-of", dataset.end_date, "--pseudo=20", "--scorer=gcn", "--days=20")

    rows = workspace.run_query(
        "select campaign, campaigns, scorer, ratio_low > 1 from evaluations"
        " where method = 'pseudo' and measure = 'pr_auc' order by scorer"
    )
    assert rows == [(None, 20, "gcn", True), (None, 20, "most_active", False)]
    other_rows_query = "from evaluations where method != 'pseudo' order by all"
    assert workspace.run_query(other_rows_query) == original_workspace.run_query(other_rows_query)


def test_tuning_prints_training_settings(scored_workspace, dataset, tmp_path):
    workspace = scored_workspace.copy_to(tmp_path / "workspace")
    options = ["--tune", "--trials=1", "--scorer=gcn", "--dim=2", "--learning-rate=0.001"]
    result = workspace.run_command("evaluate", "--as-of", dataset.end_date, *options)
    assert "dim 2, learning_rate 0.001" in result.stderr
    assert result.stdout == "training: {dim: 64, learning_rate: 0.3}\n"


@pytest.mark.parametrize(
    ("option", "expected_text"), [("--scorer=xgb", "`xgb`"), ("--size=500", "--size=500"), ("--dim=8", "--tune")]
)
def test_invalid_option_is_named(option, expected_text, empty_workspace):
    error = empty_workspace.run_command("evaluate", option, exit_code=2).error
    assert isinstance(error, SettingsError) and expected_text in str(error)


def test_list_case_hides_target_items(backtest):
    embeddings = backtest.cutoff_embeddings
    campaigns = PseudoCampaigns.from_embeddings(embeddings, backtest.latest_embeddings)
    rng = np.random.default_rng(0)
    for node in campaigns.sample_nodes(20, rng):
        case = campaigns.create_list_case(node, 10, rng)
        seeds = case.to_seed_set(embeddings)
        candidate_indices = case.select_candidates(embeddings.users.is_warm)
        assert len(seeds.users) == 10 and not len(seeds.target_items)
        assert np.isin(case.converter_indices, candidate_indices).all()
        for users in (seeds.users, embeddings.users.take_rows(candidate_indices)):
            assert not np.isin(users.edges["node"], case.target_items).any()


def test_ensemble_omits_trees_that_fail_validation(backtest):
    groups = build_training_groups(backtest.directory)
    ranker = fit_ranker(groups)
    assert ranker.ensemble_weights.trees > 0
    assert ranker.validation.recalls["ensemble"] > 1.5 * ranker.validation.recalls["most_active"]

    def inject_label(group):
        """Set one feature to the label in training groups, and to its negation in validation groups."""
        leaked_feature = (group.labels != group.is_validation).astype(np.float32)
        return replace(group, features=group.features | {"tenure": leaked_feature})

    assert fit_ranker(list(map(inject_label, groups))).ensemble_weights.trees == 0
