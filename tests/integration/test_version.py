"""`aln --version`."""

from importlib.metadata import version


def test_version_option_prints_installed_version(empty_workspace):
    assert empty_workspace.run_command("--version").stdout == f"aln {version('audiencelinknet')}\n"
