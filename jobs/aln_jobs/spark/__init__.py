"""The Spark session, its dependencies, and DataFrame functions.

Airflow imports this package, so it imports nothing.
"""
