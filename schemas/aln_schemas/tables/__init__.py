"""The lake's tables, each declared once."""

from aln_schemas.tables.attributes import ITEMS, USERS
from aln_schemas.tables.audiences import AUDIENCES, CURRENT_AUDIENCES, EXCLUSIONS, OVERLAPS, SEEDS, TRAITS
from aln_schemas.tables.campaigns import CAMPAIGN_RUNS, CAMPAIGNS
from aln_schemas.tables.consent import CONSENTS, CONTACTS, ERASED, OPT_OUTS
from aln_schemas.tables.delivery import ASSIGNMENTS, EXPORTS, LIFT, SENT
from aln_schemas.tables.evaluations import EVALUATIONS
from aln_schemas.tables.events import EVENT_DAYS, EVENTS, WAITING_EVENTS
from aln_schemas.tables.graph import ENTITIES, TRIPLES
from aln_schemas.tables.identity import ALIASES, LINKS
from aln_schemas.tables.loads import LOADS, QUARANTINE, SOURCE_CHECKS
from aln_schemas.tables.runs import MODELS, RUNS, TRAINING_CURVES

TABLE_GROUPS = {
    "Audiences": (CURRENT_AUDIENCES, AUDIENCES, CAMPAIGNS, CAMPAIGN_RUNS, SEEDS, EXCLUSIONS),
    "Audience analysis": (TRAITS, OVERLAPS, EVALUATIONS),
    "Delivery": (ASSIGNMENTS, LIFT, EXPORTS, SENT, OPT_OUTS, CONSENTS, CONTACTS, ERASED),
    "Source data": (EVENTS, EVENT_DAYS, ITEMS, USERS, WAITING_EVENTS, LINKS, ALIASES, LOADS, QUARANTINE, SOURCE_CHECKS),
    "Graph, models and runs": (TRIPLES, ENTITIES, MODELS, TRAINING_CURVES, RUNS),
}
TABLES = tuple(table for group in TABLE_GROUPS.values() for table in group)
