"""`aln lift`, on conversions with a known effect."""

from datetime import timedelta

import numpy as np

from aln_schemas.errors import SettingsError

TEA_SEEDS = "seeds: {service: shop, action: buy, items: {brand: tea-1}, days: 90}\n"
GOAL_ITEMS = {"works": "S1", "idle": "S2"}
TRUE_LIFTS = {"works": 1, "idle": 0}
BASE_CONVERSION_RATE = 0.15


def test_lift_interval_contains_true_effect(scored_workspace, dataset, tmp_path):
    workspace = scored_workspace.copy_to(tmp_path / "workspace")
    # A provisional experiment, which is redefined on its first day, must not count.
    workspace.write_file("campaigns/works.yaml", f"{TEA_SEEDS}size: 100%\nholdout: 40%")
    workspace.run_command("run", "--as-of", dataset.end_date)
    for name, item_id in GOAL_ITEMS.items():
        goal = f"goal: {{service: shop, action: buy, items: {{id: {item_id}}}}}"
        workspace.write_file(f"campaigns/{name}.yaml", f"{TEA_SEEDS}size: 1500\nholdout: 40%\n{goal}")
    workspace.run_command("run", "--as-of", dataset.end_date)
    for name, expected_text in (("works", "no events"), ("music-club", "no holdout")):
        error = workspace.run_command("lift", name, exit_code=2).error
        assert isinstance(error, SettingsError)
        assert expected_text in str(error)

    rng = np.random.default_rng(0)
    lines = ["customer_id,sku,at,event,price"]
    converter_counts = {name: [0, 0] for name in GOAL_ITEMS}  # treatment, control
    for name, user_id, is_held_out in workspace.run_query(
        "select campaign, user_id, holdout from audiences where campaign in ('works', 'idle') order by all"
    ):
        lift = 0 if is_held_out else TRUE_LIFTS[name]
        if rng.random() < BASE_CONVERSION_RATE * (1 + lift):
            lines.append(f"{user_id},{GOAL_ITEMS[name]},{dataset.end_date + timedelta(2)} 10:00:00,order,9")
            converter_counts[name][is_held_out] += 1
    workspace.write_file("raw/shop/later.csv", "\n".join(lines))

    headlines = {name: workspace.run_command("lift", name).stdout.splitlines()[0] for name in GOAL_ITEMS}

    assert "The campaign worked" in headlines["works"]
    assert "No clear effect" in headlines["idle"]
    for name, true_lift in TRUE_LIFTS.items():
        ((*counts, lift_low, lift_high),) = workspace.run_query(
            f"select audience_converters, holdout_converters, lift_low, lift_high from lift where campaign = '{name}'"
        )
        assert counts == converter_counts[name]
        assert lift_low < true_lift < lift_high
    assert workspace.run_query("select distinct audience + holdout from lift") == [(1500,)]
    workspace.run_command("report", "works")
    assert "The campaign worked" in (workspace.root / "reports/works.html").read_text()
