"""Generates seeded event logs of three services.

Each user has a primary and a secondary interest cluster, shared by all services, and each item belongs to one cluster.
User activity is log-normal, and item popularity follows Zipf's law. A tenth of the users are cold: they have no events.
"""

import math
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import numpy as np
import pyarrow as pa

INTEREST_CLUSTERS = ("tea", "coffee", "running", "camping", "baking", "gardening", "music", "cycling")
REGIONS = ("north", "south", "east", "west", "centre")
AGE_GROUPS = ("18-24", "25-34", "35-44", "45-54", "55+")
BRANDS_PER_CLUSTER = 6
USERS_PER_BLOCK = 100_000

_CLUSTER_COUNT = len(INTEREST_CLUSTERS)
_CATEGORIES = ("basics", "gear", "gifts")
_PRICE_SIGMA = 0.5
_CATALOG_GROWTH_FACTOR = 70
_USER_ID_WIDTH = 8
_CORRELATED_AGE_SHARE = 0.5  # users whose age group follows from their primary cluster
_ACTIVITY_MU = -0.5  # with this sigma, mean activity is 1
_ACTIVITY_SIGMA = 1.0
_COLD_SHARE = 0.1
_DAILY_EVENTS_PER_USER = 0.25
_PRIMARY_CLUSTER_SHARE = 0.6  # of the events
_EITHER_CLUSTER_SHARE = 0.8  # the remaining events are in a random cluster
_ZIPF_OFFSET = 5
_ANONYMOUS_SHARE = 0.02
_FUNNEL_STEP_BOUNDS = (0.5, 0.65)  # the cumulative shares of views and of wishlist additions
_SECONDS_PER_DAY = 86_400


class ServiceParameters(NamedTuple):
    """The size of a synthetic service, and its price level."""

    event_share: float
    items_per_user: float
    median_price: float


SERVICES = {
    "shop": ServiceParameters(0.6, 0.2, 12.0),
    "travel": ServiceParameters(0.15, 0.04, 140.0),
    "books": ServiceParameters(0.25, 0.1, 9.0),
}


@dataclass(frozen=True)
class SyntheticDataset:
    """The parameters of a dataset. Equal parameters generate identical rows.

    Attributes:
        end_date: The first day without events.
        top_item_share: The share of each service's events that is redirected to its first item, to create skew.
    """

    user_count: int
    end_date: date
    random_seed: int = 0
    day_count: int = 120
    top_item_share: float = 0.0

    @property
    def block_indices(self) -> range:
        """Users are generated in blocks, so memory use does not grow with `user_count`."""
        return range(math.ceil(self.user_count / USERS_PER_BLOCK))

    def generate_item_catalog(self, service: str) -> pa.Table:
        """Generate `item`, `brand`, `theme`, `kind` and `price`.

        Item n is in cluster n mod 8, where it has popularity rank n div 8.
        """
        rng = self._create_rng("catalogue", service)
        item_count = self._get_items_per_cluster(service) * _CLUSTER_COUNT
        clusters = np.array(INTEREST_CLUSTERS)[np.arange(item_count) % _CLUSTER_COUNT]
        brand_indices = np.arange(item_count) // _CLUSTER_COUNT % BRANDS_PER_CLUSTER
        categories = np.array(_CATEGORIES)[rng.integers(len(_CATEGORIES), size=item_count)]
        return pa.table(
            {
                "item": np.strings.add(service[0].upper(), np.arange(item_count).astype(str)),
                "brand": np.strings.add(np.strings.add(clusters, "-"), (brand_indices + 1).astype(str)),
                "theme": clusters,
                "kind": np.strings.add(np.strings.add(clusters, " "), categories),
                "price": (SERVICES[service].median_price * rng.lognormal(0, _PRICE_SIGMA, item_count)).round(2),
            }
        )

    def generate_users(self, block_index: int) -> pa.Table:
        """Generate `user`, `age` and `region`, and latent `interest_cluster`, `secondary_cluster` and `activity`."""
        rng = self._create_rng("people", block_index)
        start = block_index * USERS_PER_BLOCK
        user_indices = np.arange(start, min(self.user_count, start + USERS_PER_BLOCK))
        user_count = len(user_indices)
        primary_clusters, secondary_clusters = rng.integers(_CLUSTER_COUNT, size=(2, user_count))
        has_correlated_age = rng.random(user_count) < _CORRELATED_AGE_SHARE
        random_age_indices = rng.integers(len(AGE_GROUPS), size=user_count)
        age_indices = np.where(has_correlated_age, primary_clusters % len(AGE_GROUPS), random_age_indices)
        activity = rng.lognormal(_ACTIVITY_MU, _ACTIVITY_SIGMA, user_count)
        is_warm = rng.random(user_count) > _COLD_SHARE
        return pa.table(
            {
                "user": np.strings.zfill(user_indices.astype(str), _USER_ID_WIDTH),
                "age": np.array(AGE_GROUPS)[age_indices],
                "region": np.array(REGIONS)[rng.integers(len(REGIONS), size=user_count)],
                "interest_cluster": primary_clusters,
                "secondary_cluster": secondary_clusters,
                "activity": activity * is_warm / (1 - _COLD_SHARE),
            }
        )

    def generate_events(self, service: str, block_index: int) -> pa.Table:
        """Generate `user` (null if anonymous), `item`, `time`, `step` (0 view, 1 wishlist, 2 purchase) and `price`."""
        rng = self._create_rng("events", service, block_index)
        users = self.generate_users(block_index)
        items = self.generate_item_catalog(service)
        rates = users["activity"].to_numpy() * _DAILY_EVENTS_PER_USER * self.day_count * SERVICES[service].event_share
        user_indices = np.repeat(np.arange(len(users)), rng.poisson(rates))
        event_count = len(user_indices)

        cluster_draws = rng.random(event_count)
        user_clusters = np.where(
            cluster_draws < _PRIMARY_CLUSTER_SHARE,
            users["interest_cluster"].to_numpy()[user_indices],
            users["secondary_cluster"].to_numpy()[user_indices],
        )
        random_clusters = rng.integers(_CLUSTER_COUNT, size=event_count)
        clusters = np.where(cluster_draws < _EITHER_CLUSTER_SHARE, user_clusters, random_clusters)

        popularity = 1 / (np.arange(self._get_items_per_cluster(service)) + _ZIPF_OFFSET)
        ranks = rng.choice(len(popularity), event_count, p=popularity / popularity.sum())
        item_indices = ranks * _CLUSTER_COUNT + clusters
        item_indices[self._create_rng("hit", service, block_index).random(event_count) < self.top_item_share] = 0

        is_anonymous = rng.random(event_count) < _ANONYMOUS_SHARE
        seconds_before_end = rng.integers(1, self.day_count * _SECONDS_PER_DAY, event_count)
        return pa.table(
            {
                "user": users["user"].take(pa.array(user_indices, mask=is_anonymous)),
                "item": items["item"].take(item_indices),
                "time": np.datetime64(self.end_date, "us") - seconds_before_end.astype("m8[s]"),
                "step": np.digitize(rng.random(event_count), _FUNNEL_STEP_BOUNDS),
                "price": items["price"].take(item_indices),
            }
        )

    def _get_items_per_cluster(self, service: str) -> int:
        # A large catalog grows with the square root of the user count.
        effective_user_count = min(self.user_count, _CATALOG_GROWTH_FACTOR * self.user_count**0.5)
        item_count = SERVICES[service].items_per_user * effective_user_count
        return max(2 * BRANDS_PER_CLUSTER, round(item_count / _CLUSTER_COUNT))

    def _create_rng(self, *stream_key: str | int) -> np.random.Generator:
        """Create an independent generator. `stream_key` is part of its seed, so renaming a key changes the data."""
        return np.random.default_rng([self.random_seed, *repr(stream_key).encode()])
