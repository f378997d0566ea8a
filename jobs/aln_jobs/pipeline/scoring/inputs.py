"""Reads the inputs of the transforms in `audiences`. Imports PySpark only when it reads a table."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from aln_jobs.audiences.resolution import ResolvedCampaign, resolve_campaigns
from aln_jobs.audiences.selectors.base import Selector, SelectorInputs
from aln_jobs.pipeline.context import PipelineContext, RunParameters
from aln_jobs.pipeline.loading import load_daily_summary
from aln_jobs.pipeline.models import ActiveArtifacts
from aln_schemas.artifacts.embeddings import USER_EMBEDDINGS_DIRECTORY
from aln_schemas.config.campaign import Campaign
from aln_schemas.errors import AlnError
from aln_schemas.scorers import get_embedding_set_name
from aln_schemas.tables import AUDIENCES, EVENTS, ITEMS, OPT_OUTS, TRIPLES, USERS
from aln_schemas.tables.filters import RowFilter

if TYPE_CHECKING:
    from aln_jobs.audiences.builder import AudienceInputs


def load_campaigns(
    context: PipelineContext, campaigns: Mapping[str, Campaign]
) -> tuple[list[ResolvedCampaign], dict[str, AlnError]]:
    """Resolve `campaigns` of the context's workspace; see `resolve_campaigns`."""
    return resolve_campaigns(context.workspace, campaigns, context.campaigns.files)


def load_selector_inputs(
    context: PipelineContext, parameters: RunParameters, selectors: Sequence[Selector] = ()
) -> SelectorInputs:
    """Open the tables that rules read, and those others that `selectors` read."""
    from aln_jobs.pipeline.identity import load_identity_tables

    tables = context.open_spark_tables()
    reads_identities = any(selector.reads_identities for selector in selectors)
    reads_audiences = any(selector.reads_audiences for selector in selectors)
    return SelectorInputs(
        config=context.config,
        triples=tables.read_table(TRIPLES),
        items=tables.read_table(ITEMS, RowFilter({"source": list(context.config.items)})),
        returnable_relation_groups=load_daily_summary(context, parameters).get_returnable_relation_groups(),
        identity_tables=load_identity_tables(context) if reads_identities else None,
        audiences=tables.read_table(AUDIENCES, RowFilter({"as_of": [parameters.as_of]})) if reads_audiences else None,
    )


def load_audience_inputs(
    context: PipelineContext,
    parameters: RunParameters,
    campaigns: Sequence[ResolvedCampaign],
    artifacts: ActiveArtifacts,
) -> "AudienceInputs":
    """Open the tables and embedding sets from which the audiences of `campaigns` are built."""
    from aln_jobs.audiences.builder import AudienceInputs
    from aln_jobs.audiences.population import PopulationInputs
    from aln_jobs.ml.data.embeddings import EmbeddingSet
    from aln_jobs.spark.dataframes import escape_glob

    tables = context.open_spark_tables()
    selectors = [selector for campaign in campaigns for selector in campaign.selectors.values()]
    set_names = {get_embedding_set_name(campaign.config.scorer) for campaign in campaigns}
    return AudienceInputs(
        as_of=parameters.as_of,
        selector_inputs=load_selector_inputs(context, parameters, selectors),
        population_inputs=PopulationInputs(
            events=tables.read_table(EVENTS),
            users=tables.read_table(USERS, RowFilter({"source": list(context.config.users)})),
            opt_outs=None if context.tables.is_empty(OPT_OUTS) else tables.read_table(OPT_OUTS),
        ),
        observed_actions={(row.service, row.action) for row in load_daily_summary(context, parameters).past_rows},
        embedding_sets={name: EmbeddingSet.from_directory(artifacts.embeddings_directory / name) for name in set_names},
        user_embeddings={
            name: tables.spark.read.parquet(
                escape_glob(f"{artifacts.embeddings_uri}/{name}/{USER_EMBEDDINGS_DIRECTORY}")
            )
            for name in set_names
        },
        model_directory=artifacts.model_directory,
    )
