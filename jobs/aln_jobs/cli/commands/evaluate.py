"""`aln evaluate`."""

import logging
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aln_jobs.cli.options import AsOfOption, WorkspaceOption, create_client
from aln_jobs.cli.output import print_records
from aln_schemas.errors import SettingsError
from aln_schemas.scorers import SCORER_NAMES

if TYPE_CHECKING:
    from aln_jobs.pipeline.workflows.evaluate import EvaluationReport
    from aln_jobs.pipeline.workflows.tune import TuningReport

logger = logging.getLogger(__name__)

# By `evaluations.method`. The placeholders are columns of that table.
_METHOD_HEADINGS = {
    "forward": "Rules: seeds from before {cutoff}, evaluated on first conversions from then until {as_of}",
    "pseudo": "{campaigns} pseudo-campaigns: seeds from before {cutoff}, evaluated on first conversions until {as_of}",
    "held_back": "Lists: cross-validation, with each quarter of the seeds held out and predicted from the rest",
}


def evaluate_scorers(
    context: typer.Context,
    as_of: AsOfOption = None,
    campaigns: Annotated[
        list[str] | None, typer.Option("--campaign", metavar="NAME", help="Evaluate only these campaigns.")
    ] = None,
    pseudo_campaign_count: Annotated[
        int | None,
        typer.Option("--pseudo", min=2, max=1000, metavar="N", help="Evaluate N brands, genres and items instead."),
    ] = None,
    scorers: Annotated[
        list[str] | None,
        typer.Option("--scorer", metavar="NAME", help="Default: the campaigns' scorers and three baselines."),
    ] = None,
    baseline: Annotated[
        str, typer.Option("--against", metavar="NAME", help="The baseline scorer of the ratios.")
    ] = "most_active",
    audience_fractions: Annotated[
        list[str] | None,
        typer.Option("--size", metavar="SHARE", help="Audience sizes, such as 5%; the median one is shown."),
    ] = None,
    backtest_days: Annotated[
        int | None, typer.Option("--days", min=1, help="Days from the cutoff to --as-of. Default: the horizon.")
    ] = None,
    tune: Annotated[bool, typer.Option("--tune", help="Search training hyperparameters instead.")] = False,
    trial_count: Annotated[int, typer.Option("--trials", min=1, help="With --tune: the number of trials.")] = 10,
    embedding_dimensions: Annotated[
        list[int] | None, typer.Option("--dim", min=2, max=1024, help="With --tune: values to try.")
    ] = None,
    learning_rates: Annotated[
        list[float] | None, typer.Option("--learning-rate", min=1e-9, help="With --tune: values to try.")
    ] = None,
    margins: Annotated[
        list[float] | None, typer.Option("--margin", min=1e-9, help="With --tune: values to try.")
    ] = None,
    workspace_directory: WorkspaceOption = None,
) -> None:
    """Backtest scorers and baselines on this workspace's history."""
    if (embedding_dimensions or learning_rates or margins) and not tune:
        raise SettingsError("--dim, --learning-rate and --margin require --tune.", key="--tune")
    if campaigns and tune:
        raise SettingsError("--tune evaluates pseudo-campaigns, so it takes no --campaign.", key="--campaign")
    # `tune_training` receives only the first scorer, so it cannot reject the other names.
    if tune and (unknown_scorers := {*(scorers or ()), baseline}.difference(SCORER_NAMES)):
        raise SettingsError(
            f"Unknown scorer `{min(unknown_scorers)}`. Valid: {', '.join(SCORER_NAMES)}.", key="--scorer"
        )
    client = create_client(context, workspace_directory)
    if tune:
        tuning_report = client.tune_training(
            as_of=as_of,
            scorer=scorers[0] if scorers else None,
            audience_fractions=audience_fractions or (),
            backtest_days=backtest_days,
            pseudo_campaign_count=pseudo_campaign_count,
            trial_count=trial_count,
            embedding_dimensions=embedding_dimensions or (),
            learning_rates=learning_rates or (),
            margins=margins or (),
        )
        _print_tuning_report(tuning_report)
    else:
        evaluation_report = client.evaluate_scorers(
            as_of=as_of,
            campaigns=campaigns or (),
            scorers=scorers or (),
            baseline=baseline,
            audience_fractions=audience_fractions or (),
            backtest_days=backtest_days,
            pseudo_campaign_count=pseudo_campaign_count,
        )
        _print_evaluation_report(evaluation_report)


def _print_tuning_report(report: "TuningReport") -> None:
    ratio = "{:.3f} [{:.3f}, {:.3f}]".format(*report.recall_ratio)
    if report.is_improvement:
        logger.info("On held-out pseudo-campaigns, these reach %s times the current recall. For aln.yaml:", ratio)
    else:
        logger.info("No significant improvement: the best trial reaches %s times the current recall. Keep:", ratio)
    print("training: {" + ", ".join(f"{name}: {value:g}" for name, value in report.training.items()) + "}")


def _print_evaluation_report(report: "EvaluationReport") -> None:
    audience_fraction = report.median_audience_fraction
    for method, method_rows in groupby(report.rows, lambda row: row["method"]):
        rows = sorted(
            (row for row in method_rows if row["size"] in (audience_fraction, None)),
            key=lambda row: row["campaign"] or "",
        )
        print(
            f"\n{_METHOD_HEADINGS[method].format(**rows[0])}. The top {audience_fraction * 100:g}%, with 95% intervals:"
        )
        print_records(
            [
                _format_metrics({row["measure"]: row for row in scorer_rows})
                for _, scorer_rows in groupby(rows, lambda row: (row["campaign"], row["scorer"]))
            ]
        )
    logger.info("All sizes and metrics are in the table `evaluations`.")


def _format_metrics(rows_by_metric: dict[str, dict[str, Any]]) -> dict[str, Any]:
    lift_row = rows_by_metric["lift"]
    return {
        "campaign": lift_row["campaign"] or "(mean)",
        "converters": lift_row["converters"],
        "scorer": lift_row["scorer"],
        "precision": f"{rows_by_metric['precision']['value']:.3f}",
        "recall": f"{rows_by_metric['recall']['value']:.3f}",
        "lift": _format_estimate(lift_row["value"], lift_row["low"], lift_row["high"]),
        f"to {lift_row['against']}": _format_estimate(lift_row["ratio"], lift_row["ratio_low"], lift_row["ratio_high"]),
        "pr_auc": f"{rows_by_metric['pr_auc']['value']:.3f}",
    }


def _format_estimate(value: float | None, low: float | None, high: float | None) -> str:
    return "{} [{}, {}]".format(*("∞" if number is None else f"{number:.2f}" for number in (value, low, high)))
