from datetime import date

import pytest

from aln_jobs.audiences.errors import NoAudienceError
from aln_jobs.audiences.status import CampaignStatusIndex, find_latest_live_runs
from aln_schemas.config.campaign import Campaign
from aln_schemas.config.campaign_configs import CampaignConfigs

AS_OF = date(2026, 3, 3)


def create_config(**options):
    return Campaign.model_validate({"seeds": {"file": "a.csv"}, "size": "10", **options})


def create_status(config, run_config=None, last_recorded_day=date.min):
    configs = CampaignConfigs({"a": "campaigns/a.yaml"}, {"a": config} if config else {}, {})
    runs = {"a": {"settings": run_config.model_dump_json(exclude_defaults=True)}} if run_config else {}
    return CampaignStatusIndex(configs, runs, AS_OF, last_recorded_day)


def test_states():
    config = create_config()
    assert create_status(config).get_state("a") == "waiting"
    assert create_status(config, config).get_state("a") == "live"
    assert create_status(config).get_state("other") == "deleted"
    assert create_status(create_config(start="2026-03-04")).get_state("a") == "scheduled"


def test_invalid_file_uses_dates_of_latest_run():
    assert create_status(None, create_config(end="2026-03-02")).get_state("a") == "ended"


def test_earlier_as_of_does_not_reactivate_campaign():
    config = create_config(end="2026-03-03")
    assert create_status(config, config).live_runs
    assert not create_status(config, config, last_recorded_day=date(2026, 3, 4)).live_runs


def test_require_latest_run_without_run():
    with pytest.raises(NoAudienceError) as error:
        create_status(create_config()).require_latest_run("a")
    assert error.value.campaign_name == "a"


def test_latest_live_run_ignores_backfills():
    runs = [{"campaign": "a", "as_of": date(2026, 3, day), "is_live": day < 3} for day in (2, 3, 1)]
    assert find_latest_live_runs(runs) == {"a": runs[0]}
