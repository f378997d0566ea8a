import pytest

from aln_jobs.spark import install


@pytest.mark.parametrize(("version", "is_supported"), [("25.0.3", True), ("17.0.9", True), ("11.0.2", False)])
def test_installed_java_is_used_if_supported(version, is_supported, empty_workspace, monkeypatch):
    empty_workspace.write_file("jdk/release", f'JAVA_VERSION="{version}"')
    empty_workspace.write_file("jdk/bin/java", "").chmod(0o755)
    root = empty_workspace.root
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(root / "jdk/bin"))
    monkeypatch.setenv("ALN_CACHE", str(root / "cache"))
    monkeypatch.setattr(install, "_SYSTEM_JAVA_DIRECTORY", root / "missing")
    assert install.find_java_home() == (root / "jdk" if is_supported else None)
