"""Matches rules against the graph's action edges. All rules share one scan of `triples`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.audiences.selectors.base import SelectorInputs
from aln_jobs.graph.as_of import is_return, is_valid_as_of, select_actions_before
from aln_jobs.graph.entities import build_item_entity
from aln_jobs.spark.dataframes import MAX_BROADCAST_ROWS, build_filter, checkpoint_dataframe, create_dataframe
from aln_schemas.config.campaign import Rule
from aln_schemas.tables.events import RETURN
from aln_schemas.tables.filters import RowFilter

_NO_BREAK_SPACE = "\u00a0"
_CONDITION_SCHEMA = "campaign_index int, reason string, service string, name string, value string, condition_count int"
_RULE_SCHEMA = (
    "campaign_index int, reason string, relation string, start_date date, end_date date, "
    "matches_any_item boolean, by_value boolean"
)


@dataclass(frozen=True)
class RuleClause:
    """A rule as one campaign uses it, over the days from `start_date` up to but excluding `end_date`."""

    campaign_index: int
    reason: str
    rule: Rule
    start_date: date
    end_date: date = date.max


@dataclass(frozen=True)
class RuleMatches:
    """The edges and items that match some clauses."""

    edges: DataFrame  # campaign_index, reason, entity, day, events, spend (null unless the rule has `by_value`)
    items: DataFrame  # campaign_index, reason, tail: the items that meet every condition of the rule


def match_rules(clauses: Sequence[RuleClause], inputs: SelectorInputs, as_of: date) -> RuleMatches:
    """Find the action edges before `as_of` that match each clause."""
    earliest_date = min((clause.start_date for clause in clauses), default=as_of)
    triples = inputs.triples.where(F.col("day") >= earliest_date)
    actions = select_actions_before(triples, as_of, inputs.returnable_relation_groups)
    if any(RETURN in clause.rule.action for clause in clauses):  # not an edge of the graph, but a rule may name it
        actions = actions.unionByName(triples.where(is_return() & (F.col("day") < as_of)))
    matched_items = checkpoint_dataframe(_match_items(inputs.items.where(is_valid_as_of(as_of)), clauses))
    return RuleMatches(_match_edges(actions, matched_items, clauses), matched_items)


def _match_items(items: DataFrame, clauses: Sequence[RuleClause]) -> DataFrame:
    condition_rows = [
        {
            "campaign_index": clause.campaign_index,
            "reason": clause.reason,
            "service": clause.rule.service,
            "name": name,
            "value": value if name == "id" else value.replace(_NO_BREAK_SPACE, " "),
            "condition_count": len(clause.rule.items),
        }
        for clause in clauses
        for name, values in clause.rule.items.items()
        for value in values
    ]
    conditions = create_dataframe(items.sparkSession, condition_rows, _CONDITION_SCHEMA)
    attribute_matches = items.join(F.broadcast(conditions), on=["service", "name", "value"], how="inner")
    id_matches = conditions.where(F.col("name") == "id").withColumn("item_id", F.col("value"))
    return (
        attribute_matches.select(id_matches.columns)
        .union(id_matches)
        .groupBy("campaign_index", "reason", "condition_count", build_item_entity().id.alias("tail"))
        .agg(F.size(F.collect_set("name")).alias("match_count"))
        .where(F.col("match_count") == F.col("condition_count"))
        .select("campaign_index", "reason", "tail")
    )


def _match_edges(actions: DataFrame, matched_items: DataFrame, clauses: Sequence[RuleClause]) -> DataFrame:
    rule_rows = [
        {
            "campaign_index": clause.campaign_index,
            "reason": clause.reason,
            "relation": f"{clause.rule.service}/{action}",
            "start_date": clause.start_date,
            "end_date": clause.end_date,
            "matches_any_item": not clause.rule.items,
            "by_value": clause.rule.by_value,
        }
        for clause in clauses
        for action in set(clause.rule.action)
    ]
    rules = create_dataframe(actions.sparkSession, rule_rows, _RULE_SCHEMA)
    item_rules = matched_items.join(F.broadcast(rules), on=["campaign_index", "reason"], how="inner")
    if matched_items.count() <= MAX_BROADCAST_ROWS:
        item_rules = F.broadcast(item_rules)
    actions = actions.where(build_filter(RowFilter({"relation": [str(row["relation"]) for row in rule_rows]})))
    edges = actions.join(item_rules, on=["relation", "tail"], how="inner")
    if any(row["matches_any_item"] for row in rule_rows):
        any_item_rules = F.broadcast(rules.where("matches_any_item"))
        edges = edges.unionByName(actions.join(any_item_rules, on="relation", how="inner"))
    spend = F.when(F.col("by_value"), F.col("spend")).alias("spend")
    return edges.where("day >= start_date AND day < end_date").select(
        "campaign_index", "reason", F.col("head").alias("entity"), "day", "events", spend
    )
