"""Counts the users and converters in the two arms of a holdout experiment."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from aln_jobs.graph.entities import build_user_entity
from aln_jobs.ml.evaluation.experiment import Arm


def count_arms(assignments: DataFrame, conversions: DataFrame, experiment: str, end_date: date) -> dict[bool, Arm]:
    """Count the users assigned before `end_date`, and those of them who converted on or after their assignment.

    Args:
        assignments: One campaign's rows of `assignments`.
        conversions: `entity` and `day` of each conversion.

    Returns:
        Each non-empty arm, keyed by the value of `holdout`.
    """
    last_conversions = conversions.groupBy("entity").agg(F.max("day").alias("last_conversion"))
    # An earlier release accepted a future as-of date. Those users were really assigned when it ran.
    assignment_date = F.least("as_of", F.date_add(F.to_date("assigned_at"), 1))
    counts = (
        assignments.withColumn("as_of", assignment_date)
        .where((F.col("experiment") == experiment) & (F.col("as_of") < end_date))
        .withColumn("entity", build_user_entity().id)
        .join(last_conversions, on="entity", how="left")
        .groupBy("holdout")
        .agg(F.count("*"), F.count_if(F.col("last_conversion") >= F.col("as_of")))
    )
    return {
        is_holdout: Arm(user_count, converter_count) for is_holdout, user_count, converter_count in counts.collect()
    }
