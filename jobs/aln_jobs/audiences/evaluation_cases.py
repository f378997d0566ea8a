"""Builds backtest cases from campaigns. Seeds and past customers are those of a run on the cutoff date."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.campaign_models import collect_item_nodes
from aln_jobs.audiences.funnel import MIN_SEED_COUNT
from aln_jobs.audiences.labels import UserLabels, compute_labels, is_seed, resolve_label_priority
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.selectors.base import SelectorInputs
from aln_jobs.audiences.selectors.rule_matching import RuleClause, match_rules
from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.backtest import Backtest
from aln_jobs.ml.evaluation.cases import EvaluationCase, cross_validate_seeds
from aln_jobs.ml.evaluation.results import CROSS_VALIDATION_METHOD, FORWARD_METHOD
from aln_schemas.artifacts.arrays import find_indices

_MIN_CONVERTER_COUNT = 5
_CONVERTED = "converted"  # the `reason` of a match after the cutoff


@dataclass(frozen=True)
class CampaignCases:
    """The cases of the campaigns that can be backtested, and why the others cannot."""

    cases_by_method: dict[str, list[EvaluationCase]]
    skip_reasons: dict[str, str]  # by campaign name


def build_campaign_cases(
    campaigns: Sequence[ResolvedCampaign], backtest: Backtest, inputs: SelectorInputs, as_of: date
) -> CampaignCases:
    """Build the cases of `campaigns`, ignoring their `only` and `exclude`.

    A rule's converters are the users who first matched it from the cutoff up to `as_of`. Other seeds are
    cross-validated.
    """
    cutoff_embeddings = backtest.cutoff_embeddings
    cutoff = cutoff_embeddings.as_of
    labels = compute_labels([replace(campaign, exclusions={}) for campaign in campaigns], inputs, cutoff)
    clauses = [
        RuleClause(campaign.campaign_index, _CONVERTED, rule, cutoff)
        for campaign in campaigns
        if (rule := campaign.seeds.conversion_rule)
    ]
    conversions = match_rules(clauses, inputs, as_of).edges.select("campaign_index", "reason", "entity")
    records = _collect_labels(labels, conversions, backtest.latest_embeddings)
    item_nodes = collect_item_nodes(labels.seed_items, cutoff_embeddings)

    cases_by_method: dict[str, list[EvaluationCase]] = {}
    skip_reasons = {}
    for campaign in campaigns:
        index = campaign.campaign_index
        name = campaign.name
        campaign_records = records[records["campaign_index"] == index]
        if index in labels.errors:
            skip_reasons[name] = f"{campaign.file}: {labels.errors[index]}"
        elif campaign.seeds.conversion_rule:
            target_items = item_nodes.get(index, np.empty(0, int))
            case = _build_forward_case(name, campaign_records, target_items, cutoff_embeddings)
            if len(case.seed_indices) >= MIN_SEED_COUNT and len(case.converter_indices) >= _MIN_CONVERTER_COUNT:
                cases_by_method.setdefault(FORWARD_METHOD, []).append(case)
            else:
                skip_reasons[name] = (
                    f"{name} had {len(case.seed_indices)} seeds on {cutoff} and {len(case.converter_indices)} "
                    f"converters since. A backtest needs {MIN_SEED_COUNT} and {_MIN_CONVERTER_COUNT}."
                )
        else:
            seeds, seed_indices = _index_users(
                campaign_records[campaign_records["is_seed"]], backtest.latest_embeddings
            )
            if len(seeds) >= MIN_SEED_COUNT:
                folds = cross_validate_seeds(name, seed_indices, seeds["value"])
                cases_by_method.setdefault(CROSS_VALIDATION_METHOD, []).extend(folds)
            else:
                skip_reasons[name] = (
                    f"{name} has {len(seeds)} seeds among the backtest's users, and it needs {MIN_SEED_COUNT}."
                )
    return CampaignCases(cases_by_method, skip_reasons)


def _build_forward_case(
    name: str, records: np.ndarray, target_items: np.ndarray, embeddings: EmbeddingSet
) -> EvaluationCase:
    records, user_indices = _index_users(records, embeddings)
    excluded_indices = user_indices[~records["is_converter"]]
    converter_indices = np.setdiff1d(user_indices[records["is_converter"]], excluded_indices)
    return EvaluationCase(
        name=name,
        seed_indices=user_indices[records["is_seed"]],
        target_items=target_items,
        excluded_indices=excluded_indices,
        converter_indices=converter_indices[embeddings.users.is_warm[converter_indices]],
        seed_values=records["value"][records["is_seed"]],
    )


def _index_users(records: np.ndarray, embeddings: EmbeddingSet) -> tuple[np.ndarray, np.ndarray]:
    """Return the records of the users in `embeddings`, and their row indices there."""
    user_indices = find_indices(np.ascontiguousarray(records["entity"]), embeddings.user_entity_ids)
    is_present = user_indices >= 0
    return records[is_present], user_indices[is_present]


def _collect_labels(labels: UserLabels, conversions: DataFrame, embeddings: EmbeddingSet) -> np.ndarray:
    """Return records (campaign_index, entity, value, is_seed, is_converter) of the users in `embeddings`, by entity."""
    sampled_users = F.broadcast(
        conversions.sparkSession.createDataFrame(pa.table({"entity": embeddings.user_entity_ids}))
    )
    sampled_labels = labels.rows.join(sampled_users, on="entity", how="left_semi")
    converters = conversions.join(sampled_users, on="entity", how="left_semi").distinct()
    is_converter = F.col("reason") == _CONVERTED
    rows = (
        resolve_label_priority(sampled_labels, labels.reasons)
        .unionByName(converters, allowMissingColumns=True)
        .select("campaign_index", "entity", "value", is_seed().alias("is_seed"), is_converter.alias("is_converter"))
        .toArrow()
        .sort_by("entity")
    )
    columns = {name: rows[name].to_numpy() for name in rows.column_names}
    return np.rec.fromarrays(columns.values(), [(name, column.dtype) for name, column in columns.items()])
