"""Assigns audience members to the holdout."""

import math
from collections.abc import Mapping

from pyspark.sql import Column
from pyspark.sql import functions as F

from aln_jobs.spark.dataframes import map_values

_HASH_PREFIX_RANGE = 2**32  # the values of eight hexadecimal digits


def is_held_out(holdout_shares: Mapping[int, float]) -> Column:
    """Test rows with `campaign` (its name), `campaign_index` and `user_id` for membership of the holdout.

    A user is held out if the first eight digits of SHA-256("campaign/user_id"), divided by 2³², are below the
    campaign's share. The assignment is therefore the same in every run, and independent between campaigns.
    """
    upper_bounds = {
        index: f"{min(math.ceil(share * _HASH_PREFIX_RANGE), _HASH_PREFIX_RANGE - 1):08x}"
        for index, share in holdout_shares.items()
        if share
    }
    user_hash = F.sha2(F.concat_ws("/", "campaign", "user_id"), 256)
    return F.coalesce(map_values(upper_bounds, "string", F.col("campaign_index")) > user_hash, F.lit(False))
