"""Reads the tables that identity resolution needs."""

from aln_jobs.ingestion.identity.resolution import IdentityTables
from aln_jobs.pipeline.context import PipelineContext
from aln_schemas.tables import ALIASES, CONTACTS, ENTITIES, USERS
from aln_schemas.tables.filters import RowFilter


def load_identity_tables(context: PipelineContext) -> IdentityTables:
    """Open the current version of each table in Spark."""
    spark_tables = context.open_spark_tables()
    return IdentityTables(
        contacts=spark_tables.read_table(CONTACTS, RowFilter({"source": list(context.config.users)})),
        entities=spark_tables.read_table(ENTITIES),
        users=spark_tables.read_table(USERS),
        aliases=spark_tables.read_table(ALIASES),
    )
