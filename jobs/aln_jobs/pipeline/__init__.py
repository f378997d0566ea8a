"""Plans work, reads tables, calls the domain packages and commits.

Airflow imports this package, so it imports nothing.
"""
