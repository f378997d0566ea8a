"""Erases users from the lake, permanently."""

import logging
from dataclasses import dataclass

from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.locking import open_spark_stage
from aln_jobs.pipeline.stages import ingest
from aln_jobs.privacy.erasure_request import ErasureRequest, validate_erasure_request
from aln_schemas.errors import AlnError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ErasureResult:
    """How many distinct identifiers a request had, and how many of them matched a stored or erased user."""

    identifier_count: int
    matched_count: int


def erase_users(context: PipelineContext, parameters: RunParameters, request: ErasureRequest) -> ErasureResult:
    """Delete the requested users from all tables, artifacts and logs, and exclude them from later loads.

    Raises:
        AmbiguousIdentifierError: An identifier matches several users. Nothing is erased.
    """
    validate_erasure_request(request, context.config.local_id_services)
    context.tables.validate_formats()

    from aln_jobs.pipeline.erasure import finish_erasure, record_erasure

    with open_spark_stage(context, parameters, "erase", "Erase"):
        try:  # an identifier may belong to a user who is not loaded yet
            ingest.execute_stage(context, parameters, sections=["users", "identities"])
        except AlnError as error:
            logger.warning(f"{error}\nThe erasure continues without these files.")
        matched_count = record_erasure(context, parameters, request)
        finish_erasure(context)

    result = ErasureResult(identifier_count=len(set(request.identifiers)), matched_count=matched_count)
    if result.matched_count < result.identifier_count:
        logger.warning(
            "An unknown id is excluded from later loads. For an unknown e-mail address, only the address is excluded."
        )
    logger.info("Raw files, lists and earlier exports are unchanged. Export again to remove the users from platforms.")
    return result
