from datetime import date

import pytest

from aln_jobs.audiences.resolution import ResolvedCampaign
from aln_jobs.audiences.run_history import is_latest_live_run, select_experiment, serialize_campaign_config
from aln_jobs.audiences.selectors.rule import RuleSelector
from aln_schemas.config.campaign import Campaign

FIRST_DAY = date(2026, 3, 2)
SECOND_DAY = date(2026, 3, 3)


def create_campaign(**options):
    config = Campaign.model_validate({"seeds": {"action": "buy"}, "size": "10", "holdout": "10%", **options})
    return ResolvedCampaign(0, "a", "a.yaml", config, RuleSelector(config.seeds))


@pytest.mark.parametrize(
    ("latest_date", "in_live_run", "in_backfill"),
    [(None, True, False), (FIRST_DAY, True, False), (SECOND_DAY, True, True), (date(2026, 3, 4), False, False)],
)
def test_is_latest_live_run(latest_date, in_live_run, in_backfill):
    latest_run = latest_date and {"as_of": latest_date}
    assert is_latest_live_run(SECOND_DAY, latest_run, can_become_live=True) is in_live_run
    assert is_latest_live_run(SECOND_DAY, latest_run, can_become_live=False) is in_backfill


@pytest.mark.parametrize(
    ("options", "as_of", "is_latest", "is_new"),
    [
        ({}, FIRST_DAY, True, False),
        ({"size": "20"}, FIRST_DAY, True, True),
        ({"size": "20"}, SECOND_DAY, True, False),
        ({"holdout": "20%"}, SECOND_DAY, True, True),
        ({"holdout": "20%"}, SECOND_DAY, False, False),
    ],
)
def test_select_experiment(options, as_of, is_latest, is_new):
    campaign = create_campaign()
    previous_run = {
        "experiment": select_experiment(campaign, FIRST_DAY, None, is_latest=True),
        "settings": serialize_campaign_config(campaign.config),
        "holdout_share": campaign.config.holdout,
    }
    experiment = select_experiment(create_campaign(**options), as_of, previous_run, is_latest=is_latest)
    assert (experiment != previous_run["experiment"]) is is_new
