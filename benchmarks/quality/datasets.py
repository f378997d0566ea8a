"""The public datasets of the study."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DatasetSpec:
    """One dataset and its backtest period.

    Attributes:
        name: The name of its workspace directory.
        end_date: The as-of date of the snapshot.
        lookback_days: Days from the cutoff to `end_date`.
        campaign_attribute: The item attribute whose values are the campaigns.
        min_conversion_count: The publisher's k-core filter. A user with fewer conversions at the cutoff is certain to
            convert again, and is therefore not a candidate.
        only_service: If set, all other services are dropped.
    """

    name: str
    end_date: str
    lookback_days: int
    campaign_attribute: str
    min_conversion_count: int = 0
    only_service: str | None = None


TAFENG = DatasetSpec("tafeng", "2001-03-01", lookback_days=30, campaign_attribute="brand")
AMAZON = DatasetSpec("amazon", "2014-07-19", lookback_days=180, campaign_attribute="brand", min_conversion_count=5)
TAOBAO = DatasetSpec("taobao", "2017-12-04", lookback_days=3, campaign_attribute="category", min_conversion_count=3)
