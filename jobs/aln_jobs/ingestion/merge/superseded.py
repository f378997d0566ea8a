"""Finds the stored events that a reloaded file supersedes.

A file replaces its earlier rows within the time range of its new rows. A few late events do not extend that range:
in an export that is overwritten daily, they would delete all the days in between.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from aln_jobs.ingestion.sources.events import EPOCH, EventBatch
from aln_jobs.spark.dataframes import build_filter, map_values
from aln_schemas.tables.filters import RowFilter

type _TimeRange = tuple[int, int]  # inclusive, in microseconds since the epoch

# Hours in which a file has under 1/4 of its stored events do not count as a new version of those events.
_LOADED_EVENT_WEIGHT = 4
_MICROSECONDS_PER_HOUR = 3.6e9


@dataclass(frozen=True)
class SupersededRanges:
    """The stored events of one source that its batch replaces.

    Attributes:
        time_ranges: By file, the range of event times that it replaces.
        remapped_load_times: By unchanged file with a changed mapping, the time of its previous load in microseconds.
            The new mapping may move its event times, so that entire load is replaced.
        days: The days within the time ranges of reloaded files.
    """

    source_name: str
    time_ranges: Mapping[str, _TimeRange]
    remapped_load_times: Mapping[str, int]
    days: set[date]

    @property
    def is_superseded(self) -> Column:
        """Whether a stored event is replaced."""
        is_remapped = F.unix_micros("loaded_at") == map_values(self.remapped_load_times, "long", F.col("file"))
        is_replaced = _is_in_time_range(self.time_ranges) | is_remapped
        return (F.col("source") == self.source_name) & F.coalesce(is_replaced, F.lit(False))


def find_superseded_ranges(batch: EventBatch, stored_events: DataFrame, timezone: ZoneInfo) -> SupersededRanges:
    """Determine what `batch` replaces. Runs a Spark job if a file overlaps its previous load."""
    load_plan = batch.load_plan
    # Includes files that are not in `loads`: a run that failed before recording its load may have committed events.
    time_ranges = dict(batch.time_ranges)
    previous_end_times = {
        file_name: _to_microseconds(load["last_time"])
        for file_name, load in load_plan.previous_loads.items()
        if file_name in time_ranges and load["last_time"]
    }
    overlaps = {
        file_name: (time_ranges[file_name][0], min(previous_end_time, time_ranges[file_name][1]))
        for file_name, previous_end_time in previous_end_times.items()
        if time_ranges[file_name][0] <= previous_end_time
    }
    if overlaps:
        days = _list_days((time_ranges[file_name] for file_name in previous_end_times), timezone)
        source_events = stored_events.where(
            build_filter(RowFilter.from_days(days)) & (F.col("source") == load_plan.name)
        )
        for file_name, hours in _compute_hourly_balances(batch.accepted_rows, source_events, overlaps).items():
            # The range starts after the leading hours in which the file has too few events in total.
            cumulative_balances = list(accumulate((balance for balance, _ in hours), initial=0))
            if sparse_hour_count := cumulative_balances.index(min(cumulative_balances)):
                first_times = (first_time for _, first_time in hours[sparse_hour_count:] if first_time)
                start_time = next(first_times, previous_end_times[file_name] + 1)
                time_ranges[file_name] = (start_time, time_ranges[file_name][1])

    file_versions = {file.name: file.version for file in load_plan.files}
    remapped_load_times = {
        file_name: _to_microseconds(load_plan.previous_loads[file_name]["loaded_at"])
        for file_name in load_plan.remapped_files
        if load_plan.previous_loads[file_name]["stamp"] == file_versions[file_name]
    }
    days = _list_days((time_ranges[file_name] for file_name in previous_end_times), timezone)
    return SupersededRanges(load_plan.name, time_ranges, remapped_load_times, days)


def _compute_hourly_balances(
    loaded_events: DataFrame, stored_events: DataFrame, overlaps: Mapping[str, _TimeRange]
) -> dict[str, list[tuple[int, int | None]]]:
    """Return by file, for each hour in order: weighted loaded minus stored events, and the first loaded event time."""
    event_time = F.unix_micros("time")
    hours = (
        loaded_events.select("file", "time", F.lit(_LOADED_EVENT_WEIGHT).alias("weight"))
        .union(stored_events.select("file", "time", F.lit(-1).alias("weight")))
        .where(_is_in_time_range(overlaps))
        .groupBy("file", F.floor(event_time / _MICROSECONDS_PER_HOUR))
        .agg(F.sum("weight"), F.min(F.when(F.col("weight") > 0, event_time)))
    )
    hours_by_file = defaultdict(list)
    for file_name, _, balance, first_time in sorted(hours.collect()):
        hours_by_file[file_name].append((balance, first_time))
    return hours_by_file


def _is_in_time_range(time_ranges: Mapping[str, _TimeRange]) -> Column:
    time_range = map_values(time_ranges, "array<long>", F.col("file"))
    return F.unix_micros("time").between(time_range[0], time_range[1])


def _list_days(time_ranges: Iterable[_TimeRange], timezone: ZoneInfo) -> set[date]:
    days = set[date]()
    for start_time, end_time in time_ranges:
        start_date = _to_date(start_time, timezone)
        day_count = (_to_date(end_time, timezone) - start_date).days + 1
        days.update(start_date + timedelta(offset) for offset in range(day_count))
    return days


def _to_date(microseconds: int, timezone: ZoneInfo) -> date:
    return (EPOCH + timedelta(microseconds=microseconds)).astimezone(timezone).date()


def _to_microseconds(timestamp: datetime) -> int:
    return (timestamp - EPOCH) // timedelta(microseconds=1)
