"""The Airflow DAGs. This directory is Airflow's `dags_folder`; docs/airflow.md lists the environment variables."""
