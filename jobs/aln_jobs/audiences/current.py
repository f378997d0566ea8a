"""Derives the rows of `current_audiences` and `assignments` from the live campaigns' latest audiences."""

from collections.abc import Mapping
from datetime import datetime

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.spark.dataframes import create_dataframe


def select_live_members(audiences: DataFrame, opt_outs: DataFrame | None, experiments: Mapping[str, str]) -> DataFrame:
    """Return the rows of `audiences` whose users have not opted out, with `campaign_index` and `experiment`.

    Args:
        audiences: The latest audience of each live campaign.
        opt_outs: The table `opt_outs`, or None if it is empty.
        experiments: The experiment of each live campaign, by name. `campaign_index` is the position in this mapping.
    """
    if opt_outs is not None:
        audiences = audiences.join(opt_outs, on="user_id", how="left_anti")
    campaign_rows = [
        {"campaign": name, "campaign_index": campaign_index, "experiment": experiment}
        for campaign_index, (name, experiment) in enumerate(experiments.items())
    ]
    campaigns = create_dataframe(
        audiences.sparkSession, campaign_rows, "campaign string, campaign_index int, experiment string"
    )
    return audiences.join(F.broadcast(campaigns), on="campaign", how="inner")


def select_contactable_members(members: DataFrame) -> DataFrame:
    """Return the `members` who are not in the holdout."""
    return members.where(~F.col("holdout"))


def select_new_assignments(members: DataFrame, assignments: DataFrame | None, assigned_at: datetime) -> DataFrame:
    """Return the `members` who are not in `assignments` (None if empty), with the column `assigned_at`."""
    new_assignments = members.withColumn("assigned_at", F.lit(assigned_at))
    if assignments is None:
        return new_assignments
    # `user_id` comes first, so that the sort rarely has to compare the other columns.
    return new_assignments.join(assignments, on=["user_id", "campaign", "experiment"], how="left_anti")
