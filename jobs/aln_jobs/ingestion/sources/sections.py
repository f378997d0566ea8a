"""The parser for each section of aln.yaml."""

from collections.abc import Callable
from typing import Any

from aln_jobs.ingestion.load_plan import SourceLoadPlan
from aln_jobs.ingestion.parsing.batch import SourceBatch
from aln_jobs.ingestion.parsing.reader import SourceReader
from aln_jobs.ingestion.sources.attributes import parse_attributes
from aln_jobs.ingestion.sources.consents import parse_consents
from aln_jobs.ingestion.sources.events import parse_events
from aln_jobs.ingestion.sources.identities import parse_identities

SECTION_PARSERS: dict[str, Callable[[SourceReader, SourceLoadPlan[Any]], SourceBatch]] = {
    "events": parse_events,
    "items": parse_attributes,
    "users": parse_attributes,
    "identities": parse_identities,
    "opt_outs": parse_consents,
    "opt_ins": parse_consents,
}
