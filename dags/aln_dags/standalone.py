"""`python -m aln_dags.standalone WORKSPACE`: a local Airflow with these DAGs, listening on loopback only."""

import os
import sys
from pathlib import Path
from typing import Any

from aln_jobs.spark.install import build_spark_environment, fetch_spark_jars


def build_environment(workspace_directory: Path) -> dict[str, str]:
    """Create the workspace's Airflow home directory, and return the environment variables that Airflow needs."""
    airflow_home = workspace_directory / "airflow"
    airflow_home.mkdir(exist_ok=True)
    class_path = os.pathsep.join(map(str, fetch_spark_jars()))
    (airflow_home / "spark-defaults.conf").write_text(f"spark.driver.extraClassPath {class_path}\n")
    defaults = {
        "AIRFLOW_HOME": str(airflow_home),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parent),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW_CONN_SPARK_DEFAULT": '{"conn_type": "spark", "host": "local[*]"}',
        "ALN_SPARK_PACKAGES": "",
        "ALN_WORKSPACE": str(workspace_directory),
        "SPARK_CONF_DIR": str(airflow_home),
    }
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return defaults | dict(os.environ) | build_spark_environment() | {"PATH": search_path}


def main(workspace_directory: Path) -> None:
    """Run `airflow standalone` on a workspace."""
    os.environ.update(build_environment(workspace_directory))

    # Airflow reads the environment on import.
    from airflow.__main__ import main as run_airflow
    from airflow.cli.commands import standalone_command

    class SubCommandWithoutLogServer(standalone_command.SubCommand):
        """Log servers would listen on every interface, and on one machine the log files are local."""

        def __init__(self, parent: Any, name: str, command: list[str], env: dict[str, str]) -> None:
            if name in ("scheduler", "triggerer"):
                command = [*command, "--skip-serve-logs"]
            super().__init__(parent, name, command, env)

    standalone_command.SubCommand = SubCommandWithoutLogServer  # type: ignore[misc]
    sys.argv = ["airflow", "standalone"]
    run_airflow()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
