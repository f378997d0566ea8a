import pytest

from aln_schemas.config.campaign_configs import CampaignConfigs
from aln_schemas.config.workspace import Workspace

CONFIG = """
events: {orders: {service: shop, path: raw, user: u, item: i, time: t, action: buy}}
items: {all: {service: shop, path: items.csv, item: i, attributes: {brand: b}}}
"""
LIST_CAMPAIGN = "seeds: {file: a.csv}\nsize: 5\n"


def load_campaigns(workspace, **texts):
    workspace.write_file("aln.yaml", CONFIG)
    for name, text in texts.items():
        workspace.write_file(f"campaigns/{name}.yaml", text)
    return CampaignConfigs.from_workspace(Workspace.open(workspace.root))


def test_scalars_are_loaded_as_strings(empty_workspace):
    text = "\ufeffseeds: {service: shop, action: Buy, items: {id: [007, 7, 1.10], brand: [NO, '']}}\r\nsize: 5"
    seeds = load_campaigns(empty_workspace, a=text).valid_campaigns["a"].seeds
    assert seeds.items == {"id": ["007", "7", "1.10"], "brand": ["NO", ""]}
    assert seeds.action == ["buy"]


def test_invalid_campaigns_do_not_affect_valid_ones(empty_workspace):
    configs = load_campaigns(
        empty_workspace,
        a=LIST_CAMPAIGN,
        b="seeds: {service: shop, action: buy, items: {brnad: x}}\nsize: 5",
        c="seeds: {file: a.csv}\nsize: 120%",
        d="seeds: {service: shop, action: buy, dyas: 3}\nsize: 5",
    )
    assert list(configs.valid_campaigns) == ["a"]
    assert [(error.file, error.key) for error in configs.errors.values()] == [
        ("campaigns/b.yaml", "seeds.items"),
        ("campaigns/c.yaml", "size"),
        ("campaigns/d.yaml", "seeds.dyas"),
    ]


@pytest.mark.parametrize(
    ("line", "expected_key", "expected_value"),
    [
        ("holdout: 10", "holdout", "10%"),
        ("holdout: 100%", "holdout", "100%"),
        ("start: 01/03/2026", "start", "`01/03/2026`"),
        ("start: March 2026", "start", "`March 2026`"),
        ("start: 2026-03-02\nend: 2026-03-01", "end", "2026-03-01"),
        ("scorer: unknown", "scorer", "most_active"),
        ("only: {region: north}", "only", "`region`"),
        ("exclude: {campaign: missing}", "exclude", "`missing`"),
        ("exclude: [{action: buy, items: {color: red}}]", "exclude.items", "`color`"),
    ],
)
def test_invalid_campaign_names_key_and_value(line, expected_key, expected_value, empty_workspace):
    error = load_campaigns(empty_workspace, a=f"seeds: {{action: buy}}\nsize: 5\n{line}").errors["a"]
    assert error.key == expected_key
    assert str(error).startswith(f"campaigns/a.yaml: {expected_key}: ")
    assert expected_value in str(error)


def test_select_campaigns_returns_dependencies_first(empty_workspace):
    configs = load_campaigns(
        empty_workspace, a=LIST_CAMPAIGN + "exclude: {campaign: z}", y=LIST_CAMPAIGN, z=LIST_CAMPAIGN
    )
    assert list(configs.select_campaigns(["a"]).valid_campaigns) == ["z", "a"]


def test_cycle_invalidates_only_members_and_dependents(empty_workspace):
    dependencies = {"a": "z", "b": "c", "c": "b", "d": "b", "e": "e"}
    texts = {name: LIST_CAMPAIGN + f"exclude: {{campaign: {other}}}" for name, other in dependencies.items()}
    configs = load_campaigns(empty_workspace, **texts, z=LIST_CAMPAIGN)
    assert sorted(configs.valid_campaigns) == ["a", "z"]
    assert {name: error.key for name, error in configs.errors.items()} == dict.fromkeys("bcde", "exclude")
    for name, expected_value in {"b": "b → c", "c": "b → c", "d": "`b`", "e": "e → e"}.items():
        assert expected_value in str(configs.errors[name])
