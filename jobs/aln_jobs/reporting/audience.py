"""A campaign's published audience as an Arrow table."""

from datetime import date

import pyarrow as pa

from aln_jobs.reporting.inputs import ReportInputs
from aln_schemas.errors import SettingsError

_DATE_FILTER = "where campaign = $campaign and as_of = $as_of"


def fetch_audience(inputs: ReportInputs, campaign_name: str, as_of: date | None) -> pa.Table:
    """Return the campaign's rows by rank: from `current_audiences`, or from `audiences` if `as_of` is set."""
    if as_of is None:
        inputs.campaign_status.require_latest_run(campaign_name)
    with inputs.open_query_engine() as engine:
        if as_of is None:
            sql = "from current_audiences where campaign = $campaign order by rank"
            return engine.fetch_arrow(sql, campaign=campaign_name)
        if not engine.fetch_rows(f"from campaign_runs {_DATE_FILTER}", campaign=campaign_name, as_of=as_of):
            raise SettingsError(
                f"Campaign `{campaign_name}` has no audience as of {as_of}. `campaign_runs` lists the published dates.",
                key="as_of",
            )
        return engine.fetch_arrow(f"from audiences {_DATE_FILTER} order by rank", campaign=campaign_name, as_of=as_of)
