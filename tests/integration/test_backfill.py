"""`aln backfill`."""

from aln_schemas.errors import SettingsError
from tests.support.daily_runs import CURRENT_AUDIENCES_QUERY, MONDAY, SATURDAY, TUESDAY, read_audiences


def test_backfill_matches_daily_runs_and_keeps_live_tables(small_workspace, daily_runs_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    command = ("backfill", "tea", "--from", SATURDAY, "--to", TUESDAY, "--every=5")
    workspace.run_command(*command, "--stage=triples", "--stage=snapshot")

    assert "1 of the 2 days" in workspace.run_command(*command).stderr  # Saturday is already published

    days = workspace.run_query("select distinct as_of from audiences order by 1")
    assert days == [(str(SATURDAY),), (str(TUESDAY),)]
    assert read_audiences(workspace, SATURDAY, TUESDAY) == read_audiences(daily_runs_workspace, SATURDAY, TUESDAY)
    ((model_version,),) = workspace.run_query(f"select distinct model_version from audiences where as_of = '{TUESDAY}'")
    assert model_version.startswith(str(MONDAY))
    workspace.run_command("run", "--stage=consent")
    for query in (CURRENT_AUDIENCES_QUERY, "from assignments order by all", "from campaigns"):
        assert workspace.run_query(query) == small_workspace.run_query(query)

    modification_times = workspace.get_modification_times()
    workspace.run_command(*command)
    assert workspace.get_modification_times() == modification_times


def test_backfill_overwrites_published_day_only_with_replace(daily_runs_workspace, tmp_path):
    workspace = daily_runs_workspace.copy_to(tmp_path / "workspace")
    campaign_text = (workspace.root / "campaigns/tea.yaml").read_text()
    workspace.write_file("campaigns/tea.yaml", campaign_text.replace("size: 60", "size: 7"))

    for options, expected_size in (([], 60), (["--replace"], 7)):
        workspace.run_command("backfill", "tea", "--from", MONDAY, "--to", MONDAY, *options)
        assert len(read_audiences(workspace, MONDAY)) == expected_size

    assert workspace.run_query(CURRENT_AUDIENCES_QUERY) == daily_runs_workspace.run_query(CURRENT_AUDIENCES_QUERY)


def test_backfill_rejects_future_end_date(small_workspace):
    error = small_workspace.run_command("backfill", "tea", "--from", MONDAY, "--to=2099-01-01", exit_code=2).error
    assert isinstance(error, SettingsError)
    assert "--to=2099-01-01" in str(error)


def test_backfill_continues_after_day_with_too_few_seeds(daily_runs_workspace, tmp_path):
    workspace = daily_runs_workspace.copy_to(tmp_path / "workspace")
    workspace.write_file("campaigns/few.yaml", "seeds: {action: buy, items: {id: none}}\nsize: 5\nscorer: gcn")

    result = workspace.run_command("backfill", "few", "--from", MONDAY, "--to", TUESDAY, exit_code=1)

    for day, error in zip((MONDAY, TUESDAY), result.error.errors, strict=True):
        assert all(text in str(error) for text in (str(day), "campaigns/few.yaml", "0 seeds"))
