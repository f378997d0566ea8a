"""The report in a real browser, the read-only commands, and the queries of docs/queries.md."""

import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from aln_jobs.api import Client

CHROMIUM_OPTIONS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP_CAMPAIGN = """it's "<b>"""


@pytest.fixture(scope="module")
def workspace(scored_workspace, dataset, tmp_path_factory):
    """A second daily run, with three more campaigns (one fails) and one member who has become a seed."""
    workspace = scored_workspace.copy_to(tmp_path_factory.mktemp("report") / "workspace")
    random_users = np.random.default_rng(0).choice(dataset.user_count, 300, replace=False)
    workspace.write_file("random.csv", "\n".join(f"{user:08}" for user in random_users))
    workspace.write_file("campaigns/random.yaml", "seeds: {file: random.csv}\nsize: 5%")
    workspace.write_file(
        f"campaigns/{MARKUP_CAMPAIGN}.yaml", "seeds: {service: shop, action: buy, items: {brand: tea-3}}\nsize: 9%"
    )
    workspace.write_file("campaigns/few.yaml", "seeds: {service: shop, action: buy, items: {brand: <i>}}\nsize: 5")
    ((user_id,),) = workspace.run_query("select user_id from audiences where campaign = 'tea-brand' and rank = 1")
    order = f"{user_id},S0,{dataset.end_date} 09:00:00,order,1"
    workspace.write_file("raw/shop/new.csv", f"customer_id,sku,at,event,price\n{order}")
    workspace.run_command("run", "--as-of", dataset.end_date + timedelta(1), exit_code=1)
    return workspace


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH, which .ci/run installs")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OPTIONS)


def open_report(browser, workspace, *arguments, width=1200):
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    requested_urls = []
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(Path(workspace.run_command("report", *arguments).stdout.strip()).as_uri())
    assert len(requested_urls) == 1
    return page


def run_without_pyspark(workspace, *arguments):
    script = "import sys; sys.modules['pyspark'] = None; from aln_jobs.cli.main import main; main()"
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, check=True).stdout


def test_campaign_page_sections(browser, workspace):
    page = open_report(browser, workspace, "tea-brand")
    sections = {section.query_selector("h3").inner_text(): section for section in page.query_selector_all("section")}
    assert sections["Quality by audience size"].query_selector("svg").bounding_box()["height"] > 200
    assert len(sections["Training curves"].query_selector_all("svg")) == 2
    for title, expected_pattern in {
        "From seeds to audience": r"Known users\s+2,000",
        "Top audience traits": r"Tea \w+ no\. \d+ shop item",
        "Contribution of each service": r"shop\s+\d+%\s+\d+%\s+-\d+%",
        "Overlap with other campaigns": re.escape(MARKUP_CAMPAIGN),
        "Membership changes": r"Removed became seeds\s+1\b",
        "Lift and holdout": "too small",
        "Data health": r"shop\s+events\s+2026-03-03",
    }.items():
        assert re.search(expected_pattern, sections[title].inner_text())
    html = page.content()
    assert not any(user_id in html for (user_id,) in workspace.run_query("select user_id from audiences"))


@pytest.mark.parametrize(
    ("campaign", "rating", "expected_pattern"),
    [("camping-trips", "good", r"^\d+\.\d times better"), ("random", "bad", "no signal")],
)
def test_campaign_assessment(browser, workspace, campaign, rating, expected_pattern):
    page = open_report(browser, workspace, campaign)
    assert rating in page.get_attribute(".lead", "class").split()
    assert re.search(expected_pattern, page.inner_text(".lead"))


@pytest.mark.parametrize("width", [1200, 360])
def test_overview_fits_viewport_and_escapes_names(browser, workspace, width):
    page = open_report(browser, workspace, width=width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [name.inner_text() for name in page.query_selector_all("nav b")].count(MARKUP_CAMPAIGN) == 1
    assert "<script>document.write('ran')</script>" in page.inner_text("main")
    (error_message,) = (
        campaign.error_message for campaign in Client(workspace.root).get_status().campaigns if campaign.name == "few"
    )
    assert error_message in page.text_content("main")
    assert not page.query_selector("script")


def test_read_commands_need_no_pyspark(workspace):
    ((user_id, member_count),) = workspace.run_query(
        "select user_id, members from audiences join campaign_runs using (campaign, as_of) "
        "where campaign like 'it%' and rank = 1"
    )
    sql = "select count(*) as member_count from audiences where campaign like 'it%'"
    assert run_without_pyspark(workspace, "sql", "--format=csv", sql).split() == ["member_count", str(member_count)]
    assert re.search(rf"{re.escape(MARKUP_CAMPAIGN)}\s+live\s+2026-03-04", run_without_pyspark(workspace, "status"))
    assert f"rank 1 of {member_count}" in run_without_pyspark(workspace, "explain", MARKUP_CAMPAIGN, user_id)
    report_path = Path(run_without_pyspark(workspace, "report", MARKUP_CAMPAIGN).strip())
    assert f"<dd>{member_count}</dd>" in report_path.read_text()


def test_documented_queries_return_values(workspace):
    queries = re.findall(r"```sql\n(.*?)```", (Path(__file__).parents[2] / "docs/queries.md").read_text(), re.DOTALL)
    assert len(queries) > 10
    for query in queries:  # an aggregate over no rows returns one row of zeros and nulls
        assert any(any(row) for row in workspace.run_query(query)), query
