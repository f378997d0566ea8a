"""The part of an explanation that relates a user's history to the traits of a campaign's seeds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.nodes import NodeTable
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.reporting.formatting import format_percent, format_trait, is_sensitive_trait
from aln_jobs.reporting.inputs import ReportInputs
from aln_jobs.storage.entity_names import find_entity_names
from aln_jobs.storage.query import QueryEngine
from aln_schemas.artifacts.embeddings import EMBEDDING_METADATA_FILE, ENTITY_COLUMN, USER_EMBEDDINGS_DIRECTORY
from aln_schemas.scorers import get_embedding_set_name

_MAX_TRAIT_COUNT = 8
_SEED_TRAITS_SQL = "from traits where campaign = $campaign and marks_seeds > 0 order by marks_seeds desc"


def find_embedding_row(
    inputs: ReportInputs, as_of: date, entity_id: int, embedding_set_name: str = "*"
) -> pa.Table | None:
    """Return the user's row in an embedding set of `as_of` (by default, in any), or None."""
    is_user_row = ds.field(ENTITY_COLUMN) == entity_id
    embeddings_directory = inputs.load_embeddings_directory(as_of)
    artifact_prefix = inputs.artifacts.get_prefix("vectors", embeddings_directory.name)
    for metadata_path in embeddings_directory.glob(f"{embedding_set_name}/{EMBEDDING_METADATA_FILE}"):
        prefix = f"{artifact_prefix}/{metadata_path.parent.name}/{USER_EMBEDDINGS_DIRECTORY}"
        for fragment in ds.dataset("", filesystem=inputs.objects.get_filesystem(prefix)).get_fragments():
            if fragment.count_rows(is_user_row):  # reads only the id column, about 1% of the file
                return fragment.to_table(filter=is_user_row)
    return None


def describe_history(
    inputs: ReportInputs, engine: QueryEngine, campaign_name: str, scorer_name: str, as_of: date, entity_id: int | None
) -> Iterator[str]:
    """Yield lines on the user's graph paths to the traits that are over-represented among the seeds."""
    directory = inputs.load_embeddings_directory(as_of) / get_embedding_set_name(scorer_name)
    if not directory.is_dir():
        yield f"The embeddings as of {as_of} have been deleted, so their history cannot be shown."
        return
    embedding_row = None if entity_id is None else find_embedding_row(inputs, as_of, entity_id, directory.name)
    if not embedding_row:
        yield "They have no event or attribute within history_days, so they are scored with the default embedding."
        return
    embeddings = EmbeddingSet.from_directory(directory)
    nodes = embeddings.nodes
    edges = UserBatch.from_arrow(embedding_row).edges
    edges_by_entity = _group_edges_by_entity(edges, nodes)
    sensitive_attributes = inputs.workspace.config.sensitive_attributes
    shared_traits = [
        trait
        for trait in engine.fetch_rows(_SEED_TRAITS_SQL, campaign=campaign_name)
        if trait["entity"] in edges_by_entity and not is_sensitive_trait(trait, sensitive_attributes)
    ][:_MAX_TRAIT_COUNT]
    first_hop_ids = [int(nodes.ids[edges_by_entity[trait["entity"]][0]["node"]]) for trait in shared_traits]
    entity_names = find_entity_names(inputs.tables, first_hop_ids)

    yield ""
    yield "What they have in common with the seeds:" if shared_traits else "They have none of the seeds' top traits."
    for trait, first_hop_id in zip(shared_traits, first_hop_ids, strict=True):
        title, category = format_trait(trait)
        shares = f"{format_percent(trait['seeds'])} of seeds, {format_percent(trait['everyone'])} of all users"
        yield f"  {title} ({category}): {shares}"
        trait_edges = edges_by_entity[trait["entity"]]
        if trait_edges[0]["age"]:
            item_name = entity_names[first_hop_id]["name"]
            yield f"      {_format_events(trait_edges, embeddings.metadata.relations, item_name)}"
        else:  # an attribute edge has the age 0
            yield "      a user attribute"
    yield _format_activity(edges[edges["age"] > 0], nodes)


def _group_edges_by_entity(edges: np.ndarray, nodes: NodeTable) -> dict[int, list[np.void]]:
    """Map each entity id to the edges that reach it, directly or through an item: conversions first, then by age."""
    edges_by_entity = defaultdict(list)
    for edge in sorted(edges, key=lambda edge: not nodes.is_conversion[edge["relation"]]):
        for node in (edge["node"], *nodes.attributes[[edge["node"]]].indices):
            edges_by_entity[int(nodes.ids[node])].append(edge)
    return edges_by_entity


def _format_events(event_edges: Sequence[np.void], relations: Sequence[str], first_item_name: str) -> str:
    first_edge, *other_edges = event_edges
    action = relations[first_edge["relation"]].split("/", 1)[1]
    suffix = f", and {len(other_edges):,} more" if other_edges else ""
    return f"{action} {first_item_name}, {_format_age(first_edge['age'])}{suffix}"


def _format_activity(event_edges: np.ndarray, nodes: NodeTable) -> str:
    if not len(event_edges):
        return "They are cold: with no event within history_days, they are scored from their attributes."
    conversion_count = nodes.is_conversion[event_edges["relation"]].sum()
    active_day_count = len(set(event_edges["age"].tolist()))
    return (
        f"Activity also affects the score: {conversion_count:,} conversions in {active_day_count:,} active days, "
        f"the last {_format_age(event_edges['age'].min())}."
    )


def _format_age(age_days: int) -> str:
    return "the day before" if age_days == 1 else f"{age_days} days before"
