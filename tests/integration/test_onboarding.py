"""`aln init` and `aln check`."""

import shutil

import pytest

from aln_jobs.onboarding.demo.workspace import write_workspace


@pytest.fixture
def initialized_workspace(dataset, empty_workspace, tmp_path_factory):
    demo_directory = tmp_path_factory.mktemp("demo")
    write_workspace(demo_directory, dataset)
    shutil.copytree(demo_directory / "raw", empty_workspace.root / "raw")
    empty_workspace.run_command("init", "raw")
    return empty_workspace


def test_init_does_not_overwrite_config(initialized_workspace):
    path = initialized_workspace.write_file("aln.yaml", "# edited")
    result = initialized_workspace.run_command("init", "raw", exit_code=2)
    assert result.error.file == "aln.yaml"
    assert path.read_text() == "# edited"


def test_check_reports_sources_overlaps_and_errors_without_writing(initialized_workspace):
    workspace = initialized_workspace
    workspace.write_file("raw/books.csv", "item,title,brand,theme,kind\n0,a,b,c,d")
    workspace.write_file("campaigns/typo.yaml", "seeds: {service: shop, action: order}\nsise: 5")
    workspace.write_file("campaigns/valid.yaml", "seeds: {file: raw/unsubscribed.csv}\nsize: 5")
    expected_paths = sorted(workspace.root.rglob("*"))

    result = workspace.run_command("check", exit_code=2)

    assert "from 2025-11-03 to 2026-03-02" in result.stdout
    assert "actions: view" in result.stdout
    assert "shop items: 100% in items.shop\n" in result.stdout
    assert "100% in users.members" in result.stdout
    assert "books items: 0% in items.books. " in result.stdout
    assert "raw/unsubscribed.csv, 40 rows" in result.stdout
    assert "@example.com" not in result.stdout
    assert [(error.file, error.key) for error in result.error.errors] == [("campaigns/typo.yaml", "sise")]
    assert sorted(workspace.root.rglob("*")) == expected_paths
