from dataclasses import replace

import pytest

from aln_jobs.audiences.builder import group_by_dependency_level
from aln_jobs.audiences.resolution import resolve_campaigns
from aln_schemas.config.campaign import Campaign
from aln_schemas.config.workspace import Workspace
from aln_schemas.errors import RunError
from aln_schemas.fingerprint import compute_fingerprint

RULE = {"service": "s", "action": "buy"}


@pytest.fixture
def resolve_configs(tmp_path):
    (tmp_path / "aln.yaml").write_text("events: {a: {path: a.csv, service: s, user: u, item: i, time: t, action: buy}}")
    (tmp_path / "ids.csv").write_text("user_id\nu1\nu2\n")

    def resolve_options(**options_by_name):
        configs = {
            name: Campaign.model_validate({"seeds": RULE, "size": "10"} | options)
            for name, options in options_by_name.items()
        }
        return resolve_campaigns(Workspace.open(tmp_path), configs, {name: f"{name}.yaml" for name in configs})

    return resolve_options


def test_missing_list_fails_only_its_campaign(resolve_configs):
    (campaign,), errors = resolve_configs(a={"seeds": {"file": "missing.csv"}}, b={"seeds": {"file": "ids.csv"}})
    assert (campaign.name, campaign.campaign_index, campaign.seeds.row_count) == ("b", 1, 2)
    assert isinstance(errors["a"], RunError) and str(errors["a"]).startswith("a.yaml: ")


def test_definition_hash_has_stored_inputs(resolve_configs):
    (campaign,), _ = resolve_configs(a={})
    rule_fields = {"service": "s", "action": ["buy"], "items": {}, "days": None, "by_value": False}
    assert campaign.definition_hash == compute_fingerprint(rule_fields, "ranker", False)


def test_input_fingerprint_omits_selectors_of_other_campaigns(resolve_configs):
    (campaign,), _ = resolve_configs(a={"exclude": [{"campaign": "b"}, {"file": "ids.csv"}]})
    assert list(campaign.direct_exclusions) == ["listed in ids.csv"]
    assert campaign.input_fingerprint == replace(campaign, exclusions=campaign.direct_exclusions).input_fingerprint
    assert campaign.input_fingerprint != replace(campaign, exclusions={}).input_fingerprint


def test_groups_follow_dependency_level_and_scorer(resolve_configs):
    campaigns, _ = resolve_configs(a={}, b={"exclude": {"campaign": "a"}}, c={"scorer": "gcn"}, d={})
    groups = group_by_dependency_level(campaigns)
    assert [[campaign.name for campaign in group] for group in groups] == [["c"], ["a", "d"], ["b"]]
