"""The counts from a campaign's seed rows to its seeds, and from the known users to the eligible ones.

A known user has an event or a row of `users` before the as-of date.
"""

from dataclasses import asdict, dataclass

MIN_SEED_COUNT = 10


@dataclass(frozen=True)
class FunnelCounts:
    """One campaign's funnel. Except for `seeds_with_embeddings`, the fields are columns of `campaign_runs`."""

    seed_rows: int = 0
    distinct_seeds: int = 0
    seeds: int = 0
    cold_seeds: int = 0
    seeds_with_embeddings: int = 0
    known: int = 0
    past_customers: int = 0
    excluded: int = 0
    opted_out: int = 0
    outside_only: int = 0
    eligible: int = 0

    def __str__(self) -> str:
        return (
            f"{self.seed_rows:,} rows: {self.distinct_seeds:,} distinct, {self.seeds:,} known, "
            f"{self.cold_seeds:,} of them cold"
        )

    @property
    def has_enough_seeds(self) -> bool:
        """A few unknown users on a short list are acceptable. A majority of them suggests the wrong kind of id."""
        return self.seeds >= MIN_SEED_COUNT or MIN_SEED_COUNT <= self.distinct_seeds < 2 * self.seeds

    def to_columns(self) -> dict[str, int]:
        """Return the values of the funnel columns of `campaign_runs`."""
        return {name: count for name, count in asdict(self).items() if name != "seeds_with_embeddings"}
