"""Selects the state of the graph as of a date."""

from datetime import date

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from aln_schemas.tables.events import RETURN
from aln_schemas.tables.validity import build_validity_predicate

_QUANTITY_TOLERANCE = 1e-9


def is_valid_as_of(as_of: date) -> Column:
    """Return whether a row of `triples`, `items` or `users` is valid on `as_of`."""
    return F.expr(build_validity_predicate(as_of))


def is_return() -> Column:
    """Return whether a row of `triples` is a return."""
    return (F.col("kind") == "action") & F.col("relation").endswith(f"/{RETURN}")


def select_actions_before(triples: DataFrame, as_of: date, returnable_relation_groups: list[list[str]]) -> DataFrame:
    """Select the action edges before `as_of`, without returns and the edges that they undo in each relation group."""
    actions = triples.where((F.col("kind") == "action") & (F.col("day") < as_of))
    remaining_actions = actions.where(~is_return())
    for relations in returnable_relation_groups:
        returned = _select_returned_purchases(actions.where(is_return() | F.col("relation").isin(relations)))
        remaining_actions = remaining_actions.join(returned, on=["head", "tail", "relation", "day"], how="left_anti")
    return remaining_actions


def _select_returned_purchases(transactions: DataFrame) -> DataFrame:
    """Select the purchases of which all units were returned. Returns apply to the latest units first."""
    pairs_with_returns = transactions.where(is_return()).select("head", "tail")
    window = Window.partitionBy("head", "tail").orderBy("day", is_return(), "relation")
    signed_quantity = F.when(is_return(), -F.col("quantity")).otherwise(F.col("quantity"))
    balance = F.sum(signed_quantity).over(window.rowsBetween(Window.unboundedPreceding, Window.currentRow))
    min_later_balance = F.min("balance").over(window.rowsBetween(1, Window.unboundedFollowing))
    is_returned = F.col("min_later_balance") <= F.col("balance") - F.col("quantity") + _QUANTITY_TOLERANCE
    return (
        transactions.join(pairs_with_returns, on=["head", "tail"], how="left_semi")
        .withColumn("balance", balance)
        .withColumn("min_later_balance", min_later_balance)
        .where(~is_return() & is_returned)
        .select("head", "tail", "relation", "day")
    )
