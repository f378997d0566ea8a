from deltalake import DeltaTable

from aln_schemas.errors import FormatVersionError
from aln_schemas.tables import TABLES


def test_tables_are_plain_delta_with_comments_and_no_user_id_in_log(scored_workspace):
    user_ids = scored_workspace.run_query("select min(user_id) from audiences union select max(user_id) from events")
    for table in TABLES:
        directory = scored_workspace.root / "lake" / table.name
        delta_table = DeltaTable(directory)
        assert delta_table.protocol().min_reader_version == 1
        assert delta_table.metadata().configuration["aln.formatVersion"] == "1"
        comments = [field.metadata["comment"] for field in delta_table.schema().fields]
        assert comments == [column.description for column in table.columns]
        log = b"".join(path.read_bytes() for path in directory.glob("_delta_log/*.*"))
        assert not any(f'"{user_id}'.encode() in log for (user_id,) in user_ids)


def test_newer_format_is_rejected_without_changes(scored_workspace, dataset, tmp_path):
    workspace = scored_workspace.copy_to(tmp_path / "w")
    events = DeltaTable(workspace.root / "lake/events")
    events.alter.set_table_properties({"aln.formatVersion": "2"}, raise_if_not_exists=False)
    modification_times = workspace.get_modification_times()
    error = workspace.run_command("run", "--as-of", dataset.end_date, exit_code=1).error
    assert isinstance(error, FormatVersionError) and error.actual_version == "2"
    assert workspace.get_modification_times() == modification_times


def test_unsupported_lake_path_is_rejected(empty_workspace):
    source = "{service: s, path: a, user: u, item: i, time: t, action: b}"
    empty_workspace.write_file("aln.yaml", f"lake: lake [old]\nevents: {{a: {source}}}")
    assert "`[`" in empty_workspace.run_command("run", exit_code=2).stderr


def test_sql_keeps_text_literal_and_reads_no_other_file(scored_workspace):
    run_command = scored_workspace.run_command
    query = "select '=1+1' a, '-5' b, '[bold]007' c"
    assert run_command("sql", query, "--format=csv").stdout == "a,b,c\n'=1+1,-5,[bold]007\n"
    assert "[bold]007" in run_command("sql", query).stdout
    assert "Permission" in run_command("sql", f"from read_text('{scored_workspace.root}/aln.yaml')", exit_code=2).stderr
    assert "current_audiences" in run_command("sql", "from audience", exit_code=2).stderr
