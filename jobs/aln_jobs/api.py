"""The Python API. Each method imports what it needs, so importing this module is fast."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from aln_jobs.pipeline.arguments import DateLike, OneOrMany, parse_date, to_tuple
from aln_jobs.pipeline.definitions import STAGES, select_stages
from aln_jobs.spark.monitoring import restore_active_session
from aln_schemas.errors import ReadinessCheckError, SettingsError

if TYPE_CHECKING:
    import pyarrow as pa

    from aln_jobs.pipeline.context import PipelineContext, ProgressDisplay, RunParameters
    from aln_jobs.pipeline.runner import RunResult
    from aln_jobs.pipeline.workflows.erase import ErasureResult
    from aln_jobs.pipeline.workflows.evaluate import EvaluationReport
    from aln_jobs.pipeline.workflows.export import ExportResult
    from aln_jobs.pipeline.workflows.lift import LiftResult
    from aln_jobs.pipeline.workflows.maintain import MaintenanceResult
    from aln_jobs.pipeline.workflows.onboarding import GeneratedConfig, WorkspaceCheck
    from aln_jobs.pipeline.workflows.tune import TuningReport
    from aln_jobs.reporting.explanation import UserExplanation
    from aln_jobs.reporting.inputs import ReportInputs
    from aln_jobs.reporting.status import WorkspaceStatus

# Without a handler, `logging` prints warnings to stderr.
logging.getLogger("aln_jobs").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class DemoResult:
    """The outcome of `Client.run_demo`. `overview` has one row per campaign."""

    as_of: date
    overview: pa.Table
    report_path: Path


@dataclass(frozen=True)
class InstalledDependencies:
    """The locations of the Java runtime and of Spark's additional jars."""

    java_home: Path
    jar_directory: Path


class Client:
    """Runs any `aln` command on one workspace.

    It never prints or exits: it logs to the `aln_jobs` logger, and raises `aln_schemas.errors.AlnError`. Each call
    rereads the workspace's files. Dates may be ISO 8601 text, and one value may replace a sequence.

    Args:
        workspace_directory: The directory that contains `aln.yaml`.
        show_progress: Called with a title and a function that returns the completed and total counts of Spark tasks.
            It returns a context manager, which is active while a Spark stage runs.
    """

    def __init__(self, workspace_directory: Path | str = ".", *, show_progress: ProgressDisplay | None = None) -> None:
        self.workspace_directory = Path(workspace_directory).absolute()
        self._show_progress = show_progress

    def run_pipeline(
        self,
        *,
        as_of: DateLike | None = None,
        campaigns: OneOrMany[str] = (),
        stages: OneOrMany[str] = (),
        skip_gates: bool = False,
    ) -> RunResult:
        """Run every stage that is out of date, from the raw files to the published audiences.

        Args:
            as_of: Use the data from before this date. Default: today.
            campaigns: Score only these campaigns. Default: all.
            stages: Run only these stages. Default: all.
            skip_gates: Continue although a source is overdue.
        """
        from aln_jobs.pipeline.workflows.run import run_pipeline

        selected_stages = select_stages(to_tuple(stages), STAGES)
        with self._open_context(as_of, campaigns, skip_gates=skip_gates) as (context, parameters):
            return run_pipeline(context, parameters, selected_stages)

    def backfill_campaign(
        self,
        campaign: str,
        start_date: DateLike,
        end_date: DateLike,
        *,
        every_days: int = 1,
        replace: bool = False,
        stages: OneOrMany[str] = (),
    ) -> RunResult:
        """Publish a campaign's audiences for past dates, always including `end_date`; `replace` recomputes old ones."""
        from aln_jobs.pipeline.workflows.backfill import backfill_campaign

        with self._open_context(campaigns=campaign) as (context, parameters):
            return backfill_campaign(
                context,
                parameters,
                parse_date(start_date, context.config.timezone, "--from"),
                parse_date(end_date, context.config.timezone, "--to"),
                every_days=every_days,
                replace_published=replace,
                stage_names=to_tuple(stages),
            )

    def get_audience(self, campaign: str, as_of: DateLike | None = None) -> pa.Table:
        """Return the users to contact now, by rank: the campaign's rows of `current_audiences`.

        With `as_of`, return that date's rows of `audiences` instead. They include the holdout and later opt-outs.
        """
        from aln_jobs.reporting.audience import fetch_audience

        with self._open_report_inputs() as inputs:
            audience_date = parse_date(as_of, inputs.workspace.config.timezone, "as_of") if as_of else None
            return fetch_audience(inputs, campaign, audience_date)

    def export_audience(self, campaign: str, output_directory: Path | str, *, destination: str = "csv") -> ExportResult:
        """Write the current members, and the additions and removals since the last export to `destination`."""
        from aln_jobs.pipeline.workflows.export import export_audience

        with self._open_context() as (context, parameters):
            return export_audience(context, parameters, campaign, destination, Path(output_directory))

    def evaluate_scorers(
        self,
        *,
        as_of: DateLike | None = None,
        campaigns: OneOrMany[str] = (),
        scorers: OneOrMany[str] = (),
        baseline: str = "most_active",
        audience_fractions: OneOrMany[str | float] = (),
        backtest_days: int | None = None,
        pseudo_campaign_count: int | None = None,
    ) -> EvaluationReport:
        """Backtest scorers on the workspace's history, and store the results in the table `evaluations`.

        Args:
            as_of: The end of the backtest. Default: today.
            campaigns: Evaluate only these campaigns. Default: all.
            scorers: Default: the campaigns' scorers and three baselines.
            baseline: The scorer in the denominator of the ratios.
            audience_fractions: Fractions of the candidates, as "5%" or 0.05. Default: 1%, 2%, 5%, 10% and 20%.
            backtest_days: Days between the cutoff and `as_of`. Default: the model's horizon.
            pseudo_campaign_count: Evaluate this many brands, genres and items instead of the campaigns.
        """
        from aln_jobs.pipeline.workflows.evaluate import evaluate_scorers
        from aln_jobs.pipeline.workflows.evaluation_request import create_evaluation_request

        request = create_evaluation_request(
            scorers=to_tuple(scorers),
            baseline=baseline,
            audience_fractions=to_tuple(audience_fractions),
            backtest_days=backtest_days,
            pseudo_campaign_count=pseudo_campaign_count,
        )
        with self._open_context(as_of, campaigns) as (context, parameters):
            return evaluate_scorers(context, parameters, request)

    def tune_training(
        self,
        *,
        as_of: DateLike | None = None,
        scorer: str | None = None,
        audience_fractions: OneOrMany[str | float] = (),
        backtest_days: int | None = None,
        pseudo_campaign_count: int | None = None,
        trial_count: int = 10,
        embedding_dimensions: OneOrMany[int] = (),
        learning_rates: OneOrMany[float] = (),
        margins: OneOrMany[float] = (),
    ) -> TuningReport:
        """Search training hyperparameters by their recall on pseudo-campaigns. It does not change `aln.yaml`.

        A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
        `embedding_dimensions`, `learning_rates` and `margins` replace the default grid. See `evaluate_scorers` for the
        other arguments.
        """
        from aln_jobs.pipeline.workflows.evaluation_request import create_evaluation_request
        from aln_jobs.pipeline.workflows.tune import tune_training

        request = create_evaluation_request(
            scorers=() if scorer is None else (scorer,),
            audience_fractions=to_tuple(audience_fractions),
            backtest_days=backtest_days,
            pseudo_campaign_count=pseudo_campaign_count,
        )
        with self._open_context(as_of) as (context, parameters):
            return tune_training(
                context,
                parameters,
                request,
                trial_count=trial_count,
                embedding_dimensions=to_tuple(embedding_dimensions),
                learning_rates=to_tuple(learning_rates),
                margins=to_tuple(margins),
            )

    def measure_lift(self, campaign: str, *, as_of: DateLike | None = None) -> LiftResult:
        """Compare the conversions of the audience and its holdout before `as_of`, and store a row of `lift`."""
        from aln_jobs.pipeline.workflows.lift import measure_lift

        with self._open_context(as_of) as (context, parameters):
            return measure_lift(context, parameters, campaign)

    def explain_user(self, campaign: str, user_id: str) -> UserExplanation:
        """Explain why a user is in the campaign's latest audience, or which rule made them ineligible."""
        from aln_jobs.reporting.explanation import explain_user

        with self._open_report_inputs() as inputs:
            return explain_user(inputs, campaign, user_id.strip())

    def write_report(self, campaign: str | None = None, *, output_path: Path | str | None = None) -> Path:
        """Write the HTML report of one campaign or of all, by default in reports/, and return its path."""
        from aln_jobs.reporting.page import write_report

        with self._open_report_inputs() as inputs:
            return write_report(inputs, campaign, Path(output_path) if output_path else None)

    def run_query(self, sql: str, *, include_private: bool = False) -> pa.Table:
        """Run DuckDB SQL on the lake's tables. `include_private` adds the columns that may hold contact details."""
        from aln_jobs.storage.query import QueryEngine

        with (
            self._open_context() as (context, _),
            QueryEngine(context.tables, timezone=context.config.timezone, include_private=include_private) as engine,
        ):
            return engine.run_user_query(sql)

    def get_status(self) -> WorkspaceStatus:
        """Return the freshness of the sources, the model and the campaigns, and the unresolved stage failures."""
        from aln_jobs.reporting.status import fetch_status

        with self._open_report_inputs() as inputs:
            return fetch_status(inputs)

    def check_sources(self) -> WorkspaceCheck:
        """Parse a sample of each source, and every campaign. Their errors are returned in `errors`, not raised."""
        from aln_jobs.pipeline.workflows.onboarding import check_workspace

        with self._open_context() as (context, _):
            return check_workspace(context)

    def find_overdue_sources(self, *, as_of: DateLike | None = None) -> list[str]:
        """Return the event sources that are due and have no new file. Raises `ReadinessCheckError` on a failure."""
        try:
            from aln_jobs.pipeline.workflows.readiness import find_overdue_sources

            with self._open_context(as_of) as (context, parameters):
                return find_overdue_sources(context, parameters)
        except (SettingsError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a Rust panic in `deltalake` is not an Exception
            raise ReadinessCheckError(f"The readiness check failed: {type(error).__name__}: {error}") from error

    def erase_users(
        self, identifiers: OneOrMany[str], *, user_ids_only: bool = False, service: str | None = None
    ) -> ErasureResult:
        """Permanently remove users from every table and artifact.

        Args:
            identifiers: User ids, service-local ids or e-mail addresses.
            user_ids_only: Interpret every identifier as a user id.
            service: Interpret every identifier as a local id of this service.
        """
        from aln_jobs.pipeline.workflows.erase import erase_users
        from aln_jobs.privacy.erasure_request import ErasureRequest

        with self._open_context() as (context, parameters):
            return erase_users(context, parameters, ErasureRequest(to_tuple(identifiers), user_ids_only, service))

    def maintain_lake(self) -> MaintenanceResult:
        """Apply the retention settings, and compact and vacuum the tables."""
        from aln_jobs.pipeline.workflows.maintain import maintain_lake

        with self._open_context() as (context, parameters):
            return maintain_lake(context, parameters)

    def build_data_docs(self, *, run_count: int = 7) -> Path:
        """Build Great Expectations' Data Docs for the latest `run_count` runs, and return the index page's path."""
        from aln_jobs.reporting.data_docs import build_data_docs

        with self._open_context() as (context, _):
            return build_data_docs(context.objects, context.workspace.root / "reports" / "data-docs", run_count)

    def generate_config(self, source_directory: Path | str) -> GeneratedConfig:
        """Create the workspace's `aln.yaml` from the raw files in `source_directory`."""
        from aln_jobs.pipeline.workflows.onboarding import generate_config_file

        return generate_config_file(self.workspace_directory, Path(source_directory))

    def run_demo(self, *, user_count: int = 5000, random_seed: int = 0) -> DemoResult:
        """Fill the workspace directory with synthetic logs, run the pipeline and write the report."""
        from aln_jobs.pipeline.workflows.onboarding import create_demo_workspace, fetch_audience_overview

        today = datetime.now(UTC).date()
        as_of = create_demo_workspace(
            self.workspace_directory, user_count=user_count, random_seed=random_seed, today=today
        )
        self.run_pipeline(as_of=as_of)
        with self._open_context() as (context, _):
            overview = fetch_audience_overview(context)
        return DemoResult(as_of, overview, self.write_report())

    @staticmethod
    def install_dependencies(*, with_s3: bool = False) -> InstalledDependencies:
        """Download Delta's jars, those for S3 if `with_s3`, and Java if no installed version runs Spark."""
        from aln_jobs.spark.install import fetch_spark_jars, find_java_home, install_java

        java_home = find_java_home() or install_java()
        return InstalledDependencies(java_home, fetch_spark_jars(with_s3=with_s3)[0].parent)

    @contextmanager
    def _open_context(
        self, as_of: DateLike | None = None, campaigns: OneOrMany[str] = (), *, skip_gates: bool = False
    ) -> Iterator[tuple[PipelineContext, RunParameters]]:
        from aln_jobs.pipeline.context import create_context, create_parameters
        from aln_schemas.config.workspace import Workspace

        workspace = Workspace.open(self.workspace_directory)
        started_at = datetime.now(UTC)
        as_of_date = parse_date(as_of, workspace.config.timezone, "--as-of") if as_of else None
        parameters = create_parameters(workspace.config, started_at, as_of_date, to_tuple(campaigns), skip_gates)
        with restore_active_session(), create_context(workspace, started_at, self._show_progress) as context:
            yield context, parameters

    @contextmanager
    def _open_report_inputs(self) -> Iterator[ReportInputs]:
        from aln_jobs.pipeline.campaign_status import load_campaign_status
        from aln_jobs.pipeline.models import load_active_artifacts
        from aln_jobs.reporting.inputs import ReportInputs

        with self._open_context() as (context, parameters):
            yield ReportInputs(
                workspace=context.workspace,
                campaigns=context.campaigns,
                campaign_status=load_campaign_status(context, parameters),
                tables=context.tables,
                objects=context.objects,
                artifacts=context.artifacts,
                checkpoints=context.checkpoints,
                today=parameters.today,
                load_embeddings_directory=lambda as_of: load_active_artifacts(context, as_of).embeddings_directory,
            )
