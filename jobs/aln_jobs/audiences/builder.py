"""Builds audiences from resolved campaigns: labels, eligibility, campaign models, scores and top-k selection."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.campaign_models import collect_item_nodes, compute_traits, fit_campaign_models
from aln_jobs.audiences.errors import CampaignScoringError
from aln_jobs.audiences.funnel import FunnelCounts
from aln_jobs.audiences.funnel_counts import compute_funnel_counts, find_matched_exclusions
from aln_jobs.audiences.labels import UserLabels, compute_labels, is_seed, resolve_label_priority
from aln_jobs.audiences.population import Population, PopulationInputs, build_population
from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.selectors.base import LabelKey, SelectorInputs
from aln_jobs.audiences.top_k import sample_users, select_top_k
from aln_jobs.audiences.validation import check_empty_exclusions, check_excluded_campaigns, check_seeds
from aln_jobs.ml.batch_scoring import BatchScorer
from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.data.users import UserBatch
from aln_jobs.ml.scorers.registry import load_scorer
from aln_jobs.ml.traits import TraitAnalyzer
from aln_jobs.spark.dataframes import build_filter, map_values
from aln_schemas.scorers import get_embedding_set_name
from aln_schemas.tables.filters import RowFilter


@dataclass(frozen=True)
class AudienceInputs:
    """All that `build_audiences` reads. The two mappings are keyed by embedding set name."""

    as_of: date
    selector_inputs: SelectorInputs  # its `audiences` are the published ones of `as_of`
    population_inputs: PopulationInputs
    observed_actions: Collection[tuple[str, str]]  # the (service, action) pairs before `as_of`
    embedding_sets: Mapping[str, EmbeddingSet]
    user_embeddings: Mapping[str, DataFrame]  # entity, vector, bias, is_cold, history
    model_directory: Path


@dataclass(frozen=True)
class Audiences:
    """The audiences of one or more campaigns. Mappings are keyed by campaign name."""

    members: DataFrame  # campaign, campaign_index, user_id, score, rank
    labeled_users: DataFrame  # campaign, user_id, reason, value, is_cold
    member_counts: dict[str, int]
    traits: list[dict[str, Any]]  # rows of `traits`, without `as_of` and the entity's name

    def merge_with(self, other: "Audiences") -> "Audiences":
        """Combine the audiences of two disjoint sets of campaigns."""
        return Audiences(
            self.members.unionByName(other.members),
            self.labeled_users.unionByName(other.labeled_users),
            self.member_counts | other.member_counts,
            self.traits + other.traits,
        )


@dataclass(frozen=True)
class BuildResult:
    """The outcome of `build_audiences`. Mappings are keyed by campaign name."""

    audiences: Audiences | None  # None if every campaign has an error
    funnels: dict[str, FunnelCounts] = field(default_factory=dict)
    errors: dict[str, CampaignScoringError] = field(default_factory=dict)


def build_audiences(campaigns: Sequence[ResolvedCampaign], inputs: AudienceInputs) -> BuildResult:
    """Score `campaigns` with one pass over the population for each scorer and dependency level.

    Each campaign must come after those whose audiences it excludes.
    """
    audiences: list[Audiences] = []
    funnels_by_name: dict[str, FunnelCounts] = {}
    errors: dict[str, CampaignScoringError] = {}
    for scoring_group in group_by_dependency_level(campaigns):
        selector_inputs = _replace_rebuilt_audiences(inputs.selector_inputs, campaigns, audiences)
        labels = compute_labels(scoring_group, selector_inputs, inputs.as_of)
        set_name = get_embedding_set_name(scoring_group[0].config.scorer)
        embeddings = inputs.embedding_sets[set_name]
        population = build_population(
            inputs.population_inputs,
            scoring_group,
            resolve_label_priority(labels.rows, labels.reasons),
            inputs.user_embeddings[set_name],
            embeddings.metadata,
            inputs.as_of,
        )
        funnels = compute_funnel_counts(population, scoring_group, labels.distinct_identifier_counts)
        funnels_by_name |= {campaign.name: funnels[campaign.campaign_index] for campaign in scoring_group}
        errors |= _find_errors(scoring_group, labels, population, funnels, inputs, errors)
        if valid_campaigns := [campaign for campaign in scoring_group if campaign.name not in errors]:
            audiences.append(
                _score_campaigns(valid_campaigns, labels, population, funnels, embeddings, inputs.model_directory)
            )
    return BuildResult(reduce(Audiences.merge_with, audiences) if audiences else None, funnels_by_name, errors)


def group_by_dependency_level(campaigns: Sequence[ResolvedCampaign]) -> list[list[ResolvedCampaign]]:
    """Group topologically ordered `campaigns` by dependency level and scorer, lowest level first."""
    levels: dict[str, int] = {}
    groups = defaultdict(list)
    for campaign in campaigns:
        level = 1 + max((levels.get(name, 0) for name in campaign.config.excluded_campaigns), default=0)
        levels[campaign.name] = level
        groups[level, campaign.config.scorer].append(campaign)
    return [groups[key] for key in sorted(groups)]


def _replace_rebuilt_audiences(
    inputs: SelectorInputs, campaigns: Sequence[ResolvedCampaign], new_audiences: Sequence[Audiences]
) -> SelectorInputs:
    """Substitute `new_audiences` for the published audiences of `campaigns`, which are out of date."""
    if inputs.audiences is None:
        return inputs
    is_outdated = build_filter(RowFilter({"campaign": [campaign.name for campaign in campaigns]}))
    member_rows = [inputs.audiences.where(~is_outdated), *(audiences.members for audiences in new_audiences)]
    members = reduce(DataFrame.union, (rows.select("campaign", "user_id") for rows in member_rows))
    return replace(inputs, audiences=members)


def _find_errors(
    campaigns: Sequence[ResolvedCampaign],
    labels: UserLabels,
    population: Population,
    funnels: Mapping[int, FunnelCounts],
    inputs: AudienceInputs,
    failed_campaigns: Collection[str],
) -> dict[str, CampaignScoringError]:
    config = inputs.selector_inputs.config
    matched_exclusions: set[LabelKey] = set()
    if any(campaign.direct_exclusions for campaign in campaigns):
        matched_exclusions = find_matched_exclusions(population.users, labels.rows)
    errors = {}
    for campaign in campaigns:
        if cause := labels.errors.get(campaign.campaign_index):
            errors[campaign.name] = CampaignScoringError(campaign.name, campaign.file, cause)
        elif error := (
            check_seeds(campaign, funnels[campaign.campaign_index], config, inputs.observed_actions)
            or check_excluded_campaigns(campaign, failed_campaigns)
            or check_empty_exclusions(campaign, matched_exclusions, config)
        ):
            errors[campaign.name] = error
    return errors


def _score_campaigns(
    campaigns: Sequence[ResolvedCampaign],
    labels: UserLabels,
    population: Population,
    funnels: Mapping[int, FunnelCounts],
    embeddings: EmbeddingSet,
    model_directory: Path,
) -> Audiences:
    """Score valid `campaigns`, which share one scorer."""
    names = {campaign.campaign_index: campaign.name for campaign in campaigns}
    configs = {campaign.campaign_index: campaign.config for campaign in campaigns}
    sample = sample_users(population)
    scorer = load_scorer(campaigns[0].config.scorer, embeddings, UserBatch.from_arrow(sample), model_directory)
    labeled_users = population.labeled_users.where(F.col("campaign_index").isin(list(names)))
    seeds = labeled_users.where(is_seed() & F.col("has_embedding"))
    seeds = seeds.select("campaign_index", "entity", "value", "is_cold")
    item_nodes = collect_item_nodes(labels.seed_items, embeddings)
    batch_scorer = BatchScorer(scorer, fit_campaign_models(population, seeds, funnels, item_nodes, scorer))
    members, member_counts = select_top_k(population, sample, batch_scorer, configs, funnels)

    seed_counts = {index: funnels[index].seeds_with_embeddings for index in names}
    analyzer = TraitAnalyzer.from_sample(embeddings.nodes, UserBatch.from_arrow(sample))
    traits = compute_traits(population, members, member_counts, seeds, seed_counts, analyzer)
    for row in traits:
        row["campaign"] = names[row.pop("campaign_index")]
    campaign_name = map_values(names, "string", F.col("campaign_index"))
    return Audiences(
        members=members.withColumn("campaign", campaign_name),
        labeled_users=labeled_users.withColumn("campaign", campaign_name),
        member_counts={names[index]: count for index, count in member_counts.items()},
        traits=traits,
    )
