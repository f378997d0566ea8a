"""The report: one self-contained HTML page without scripts."""

from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from aln_jobs.reporting import charts
from aln_jobs.reporting.assessments import format_positives
from aln_jobs.reporting.campaign_report import build_campaign_report
from aln_jobs.reporting.formatting import format_percent, format_trait
from aln_jobs.reporting.inputs import ReportInputs
from aln_jobs.reporting.status import query_status
from aln_schemas.config.campaign import format_conditions

_TRAINING_CURVES_SQL = "from training_curves where model_version = $version order by network, round"


def write_report(inputs: ReportInputs, campaign_name: str | None, output_path: Path | None = None) -> Path:
    """Write the report of one campaign, or of all that have a file, and return its path (by default in reports/)."""
    html = _render_page(inputs, campaign_name)
    output_path = output_path or inputs.workspace.root / "reports" / f"{campaign_name or 'index'}.html"
    output_path.parent.mkdir(parents=True, exist_ok=True)
    output_path.write_text(html, encoding="utf-8")
    return output_path


def _render_page(inputs: ReportInputs, campaign_name: str | None) -> str:
    with inputs.open_query_engine() as engine:
        status = query_status(inputs, engine)
        if campaign_name and campaign_name not in inputs.campaign_status.latest_runs:
            inputs.campaigns.require_campaign(campaign_name)
        selected_names = [campaign_name] if campaign_name else inputs.campaigns.files
        reports = [
            build_campaign_report(inputs, engine, campaign)
            for campaign in status.campaigns
            if campaign.name in selected_names
        ]
        curve_rows = engine.fetch_rows(_TRAINING_CURVES_SQL, version=status.model.version) if status.model else []
    template = _create_environment().get_template("page.html")
    return template.render(
        title=campaign_name or "Audiences",
        is_overview=not campaign_name,
        reports=reports,
        status=status,
        training_curves={network: list(rows) for network, rows in groupby(curve_rows, lambda row: row["network"])},
        sensitive_attributes=inputs.workspace.config.sensitive_attributes,
        is_synthetic=inputs.workspace.is_synthetic,
    )


def _create_environment() -> Environment:
    loader = FileSystemLoader(Path(__file__).with_name("templates"))
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "format_number": "{:,}".format,
        "format_percent": format_percent,
        "format_conditions": format_conditions,
        "format_positives": format_positives,
        "format_trait": format_trait,
    }
    environment.globals["charts"] = charts
    return environment
