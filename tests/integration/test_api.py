"""The Python API, and the examples of docs/api.md."""

import logging
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from aln_jobs.api import Client
from aln_schemas.errors import SettingsError

API_PAGE = (Path(__file__).parents[2] / "docs/api.md").read_text()
AS_OF = date(2026, 2, 28)


def test_documented_examples_run_without_output(small_workspace, tmp_path, monkeypatch, capfd, caplog):
    small_workspace.copy_to(tmp_path / "shop")
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "aln_jobs")  # also restores the level that an example sets
    capfd.readouterr()
    variables = {}
    for example in re.findall(r"```python\n(.*?)```", API_PAGE, re.DOTALL):
        exec(example, variables)

    assert capfd.readouterr() == ("", "")
    assert any(record.name.startswith("aln_jobs.") for record in caplog.records)
    assert variables["executed_stages"] == []
    assert variables["explanation"].rank == variables["audience"]["rank"][0].as_py()
    assert variables["export"].member_count == len(variables["audience"]) > 0
    assert variables["report_path"].is_file()
    assert variables["stale_campaigns"] == ["tea"]
    assert "no-such-campaign" in variables["message"]


def test_every_method_is_documented():
    assert [name for name in vars(Client) if not name.startswith("_") and f"| `{name}` |" not in API_PAGE] == []


def test_get_audience_includes_holdout_only_with_as_of(small_workspace):
    client = Client(str(small_workspace.root))
    dated_audience = client.get_audience("tea", AS_OF).to_pylist()
    assert [row["rank"] for row in dated_audience] == list(range(1, 61))
    assert client.get_audience("tea").to_pylist() == [row for row in dated_audience if not row["holdout"]]
    with pytest.raises(SettingsError, match="2026-02-27"):
        client.get_audience("tea", "2026-02-27")


def test_workspace_is_reread_on_each_call(small_workspace, tmp_path):
    workspace = small_workspace.copy_to(tmp_path / "workspace")
    client = Client(workspace.root)
    assert [campaign.name for campaign in client.get_status().campaigns] == ["tea"]
    workspace.write_file("campaigns/coffee.yaml", "seeds: {action: buy}\nsize: 10")
    states = {campaign.name: campaign.state for campaign in client.get_status().campaigns}
    assert states == {"coffee": "waiting", "tea": "live"}


@pytest.mark.parametrize("module", ["aln_jobs.api", "aln_jobs.cli.main"])
def test_import_loads_no_heavy_library(module):
    script = f"import sys, {module}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {"deltalake", "duckdb", "numpy", "pyarrow", "pydantic", "pyspark"}.isdisjoint(modules)
