import os
import subprocess
import sys


def test_trainer_runs_without_jobs_dependencies(snapshot_factory, read_embeddings, tmp_path):
    blocked_modules = [
        *("pyspark", "py4j", "deltalake", "great_expectations", "duckdb", "airflow"),
        *("aln_jobs", "aln_schemas.config", "aln_schemas.tables"),
    ]
    script = f"import sys; sys.modules.update(dict.fromkeys({blocked_modules})); from aln_train.cli import main; main()"
    environment = {name: value for name, value in os.environ.items() if name != "JAVA_HOME"} | {"PATH": ""}
    snapshot = snapshot_factory.write_snapshot()
    arguments = ["fit", snapshot, tmp_path / "model", "--vectors", tmp_path / "out", "--device=cpu"]
    subprocess.run([sys.executable, "-c", script, *arguments], env=environment, check=True)
    assert read_embeddings(tmp_path / "out/gcn").compute_community_accuracy() > 0.95


def test_help_imports_no_numerical_library():
    script = "import sys; sys.modules.update(torch=None, numpy=None); from aln_train.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "fit", "--help"], check=True, capture_output=True)
