"""Imports stay inside the fixtures, because the trainer's tests also run without Spark."""

import os
import shutil
from dataclasses import replace
from datetime import date

import pytest

from tests.support.workspace import WorkspaceClient

# On data this small, the JVM's optimizing compiler costs more than it saves.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


def pytest_configure(config):
    """Apply the warning filters of pyproject.toml to Python subprocesses too."""
    os.environ["PYTHONWARNINGS"] = ",".join(config.getini("filterwarnings"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """`make test` uses two processes. Group the tests so that each shared workspace is built only once."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        shared_fixtures = {"scored_workspace", "small_workspace"}.intersection(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group(min(shared_fixtures, default=item.path.stem)))


@pytest.fixture
def empty_workspace(tmp_path):
    return WorkspaceClient(tmp_path)


@pytest.fixture(scope="session")
def create_workspace(tmp_path_factory):
    return lambda name: WorkspaceClient(tmp_path_factory.mktemp(name))


@pytest.fixture(scope="session")
def dataset():
    from aln_jobs.onboarding.demo.generator import SyntheticDataset

    return SyntheticDataset(user_count=2000, end_date=date(2026, 3, 3), random_seed=1)  # a Tuesday


@pytest.fixture(scope="session")
def scored_workspace(dataset, create_workspace):
    """The synthetic workspace after one full run. A test that changes anything must copy it."""
    from aln_jobs.onboarding.demo.workspace import write_workspace

    workspace = create_workspace("scored")
    write_workspace(workspace.root, dataset)
    item_catalog = workspace.root / "raw/shop.csv"
    item_catalog.write_text(item_catalog.read_text().replace("tea-2", "<script>document.write('ran')</script>"))
    config = workspace.root / "aln.yaml"  # so that a test can run a later day without generating its events
    config.write_text(config.read_text().replace("    time:", "    max_quiet_days: 9\n    time:"))
    workspace.run_command("run", "--as-of", dataset.end_date)
    return workspace


@pytest.fixture(scope="session")
def small_workspace(dataset, create_workspace):
    """One service and one quickly trained campaign, after a run on the Saturday before the events end."""
    import yaml

    from aln_jobs.onboarding.demo.workspace import write_workspace

    workspace = WorkspaceClient(create_workspace("small").root / "{old} 100% é")
    write_workspace(workspace.root, replace(dataset, user_count=400))
    config = yaml.safe_load((workspace.root / "aln.yaml").read_text())
    config["events"] = {"shop": config["events"]["shop"]}
    config["items"] = {"products": config["items"]["products"]}
    config["training"] = {"max_epochs": 3, "dim": 16}
    workspace.write_file("aln.yaml", yaml.safe_dump(config, sort_keys=False))
    shutil.rmtree(workspace.root / "campaigns")
    seeds = "{action: buy, items: {brand: tea-1}, days: 60}"
    workspace.write_file("campaigns/tea.yaml", f"seeds: {seeds}\nsize: 60\nholdout: 20%\nscorer: gcn")
    workspace.run_command("run", "--as-of=2026-02-28")
    return workspace


@pytest.fixture
def spark(tmp_path_factory):
    from aln_jobs.spark.session import get_spark_session

    return get_spark_session("UTC", tmp_path_factory.getbasetemp() / "spark.log")
