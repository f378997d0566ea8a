"""The `aln-train` command. PyTorch is imported inside the commands, so that `--help` and usage errors are fast."""

import json
import logging
import os
import re
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer
from rich.console import Console

from aln_schemas.artifacts.training import Loss, Norm, TrainerScorer
from aln_train.errors import TrainingError

if TYPE_CHECKING:
    from aln_train.models.context import ModelContext

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, help="Train the graph model."
)

_DEFAULT_SCORERS = (TrainerScorer.GCN,)

SnapshotArgument = Annotated[Path, typer.Argument(metavar="SNAPSHOT", exists=True, file_okay=False)]
OutputArgument = Annotated[Path, typer.Argument(metavar="OUT")]
DeviceOption = Annotated[
    Literal["cpu", "cuda"] | None, typer.Option("--device", help="By default the GPU, if there is one.")
]
ScorersOption = Annotated[
    list[TrainerScorer] | None, typer.Option("--scorer", help="The scorers to prepare; by default gcn.")
]


@app.command("fit")
def run_fit(
    snapshot_directory: SnapshotArgument,
    output_directory: OutputArgument,
    scorers: ScorersOption = None,
    parent_directory: Annotated[
        Path | None, typer.Option("--parent", exists=True, help="An earlier model to warm-start from.")
    ] = None,
    embeddings_directory: Annotated[
        Path | None, typer.Option("--vectors", help="Also write the user embeddings to this directory.")
    ] = None,
    memory_gb: Annotated[
        float | None, typer.Option("--memory-gb", min=0, help="The memory budget for the graph.")
    ] = None,
    checkpoint_seconds: Annotated[
        float, typer.Option("--checkpoint-seconds", min=0, help="The minimum interval between checkpoints.")
    ] = 120,
    device_name: DeviceOption = None,
) -> None:
    """Train PKGE and then the GCN on a snapshot. An interrupted run resumes from its checkpoint."""
    from aln_train.models.context import TrainingOptions
    from aln_train.pipeline import embed_users, fit_models
    from aln_train.training.device import get_memory_budget

    context = _create_context(output_directory, snapshot_directory, device_name)
    budget_bytes = get_memory_budget(context.device) if memory_gb is None else int(memory_gb * 1e9)
    options = TrainingOptions(budget_bytes, parent_directory, checkpoint_seconds)
    fit_models(context, scorers or _DEFAULT_SCORERS, options)
    if embeddings_directory:
        embed_users(context, scorers or _DEFAULT_SCORERS, embeddings_directory)


@app.command("embed")
def run_embed(
    snapshot_directory: SnapshotArgument,
    model_directory: Annotated[Path, typer.Argument(metavar="MODEL", exists=True, file_okay=False)],
    output_directory: OutputArgument,
    scorers: ScorersOption = None,
    device_name: DeviceOption = None,
) -> None:
    """Write an embedding for every user of a snapshot, using a model of that date or an earlier one."""
    from aln_train.pipeline import embed_users

    context = _create_context(model_directory, snapshot_directory, device_name)
    embed_users(context, scorers or _DEFAULT_SCORERS, output_directory)


@app.command("backdate")
def run_backdate(
    snapshot_directory: SnapshotArgument,
    output_directory: OutputArgument,
    scorers: ScorersOption = None,
    days_ago: Annotated[
        int | None,
        typer.Option("--days", min=1, help="Days from the cutoff to the as-of date; by default the horizon."),
    ] = None,
    shard_count: Annotated[
        int, typer.Option("--parts", min=1, help="How many of the snapshot's user shards to use.")
    ] = 4,
    training_overrides: Annotated[
        str, typer.Option("--training", metavar="JSON", help="Settings that override the snapshot's.")
    ] = "{}",
    device_name: DeviceOption = None,
) -> None:
    """For a backtest: train a model as of a past cutoff, and write its embeddings at the cutoff and the as-of date."""
    from aln_train.pipeline import fit_backdated_model
    from aln_train.training.device import get_memory_budget

    if output_directory.exists():
        raise typer.BadParameter(f"{output_directory} exists. OUT must be a new directory.")
    context = _create_context(output_directory, snapshot_directory, device_name, training_overrides)
    fit_backdated_model(
        context,
        output_directory,
        scorers or [],
        day_offsets={days_ago or context.graph.horizon_days, 0},
        shard_count=shard_count,
        memory_budget_bytes=get_memory_budget(context.device),
        horizon_days=context.graph.manifest.horizon_days,
    )


@app.command("link-prediction")
def run_link_prediction(
    dataset_directory: Annotated[Path, typer.Argument(metavar="DIR", exists=True, file_okay=False)],
    dim: Annotated[int, typer.Option("--dim", min=2, max=4096)] = 256,
    negative_count: Annotated[int, typer.Option("--negatives", min=1, max=4096, metavar="PER_SIDE")] = 128,
    max_seconds: Annotated[
        float | None, typer.Option("--seconds", min=0.01, help="The approximate training time limit.")
    ] = None,
    learning_rate: Annotated[float, typer.Option("--learning-rate", min=0)] = 0.3,
    is_reciprocal: Annotated[
        bool, typer.Option("--reciprocal/--no-reciprocal", help="Learn a separate embedding for each inverse relation.")
    ] = True,
    norm: Annotated[Norm, typer.Option("--norm")] = "l2",
    loss: Annotated[Loss, typer.Option("--loss")] = "softmax",
    margin: Annotated[float, typer.Option("--margin", min=0)] = 3.0,
    device_name: DeviceOption = None,
) -> None:
    """Train TransE on DIR/train, stop early on DIR/valid, and print the filtered metrics of DIR/test as JSON."""
    from aln_train.link_prediction import LinkPredictionDataset, evaluate_link_prediction
    from aln_train.models.pkge.transe import Objective
    from aln_train.training.device import select_device

    result = evaluate_link_prediction(
        LinkPredictionDataset.from_directory(dataset_directory),
        Objective(norm, loss, margin),
        select_device(device_name),
        dim=dim,
        negative_count=negative_count,
        learning_rate=learning_rate,
        is_reciprocal=is_reciprocal,
        max_seconds=max_seconds,
    )
    print(json.dumps(asdict(result)))


def _create_context(
    model_directory: Path, snapshot_directory: Path, device_name: str | None, training_overrides: str = "{}"
) -> "ModelContext":
    from aln_train.data.graph import Graph
    from aln_train.data.snapshot import Snapshot
    from aln_train.models.context import ModelContext
    from aln_train.training.device import select_device

    snapshot = Snapshot.open(snapshot_directory)
    try:
        config = replace(snapshot.manifest.training, **json.loads(training_overrides))
    except (TypeError, ValueError) as error:
        raise typer.BadParameter(f"--training: {error}") from None
    snapshot = replace(snapshot, manifest=replace(snapshot.manifest, training=config))
    return ModelContext(model_directory, Graph.from_snapshot(snapshot), select_device(device_name))


def main() -> None:
    """Run the CLI, and report expected failures as a message with exit code 1."""
    # By default PyTorch's threads spin for milliseconds between operations, which starves them on a busy host.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    _configure_logging()
    try:
        app(prog_name="aln-train")
    except (TrainingError, OSError) as error:
        _exit_with_error(str(error))
    except ModuleNotFoundError as error:
        _exit_with_error(f"`{error.name}` is not installed. Install this package with its extra `train`, or `all`.")
    except (MemoryError, RuntimeError) as error:
        # PyTorch reports a failed allocation on the CPU as a plain RuntimeError.
        if isinstance(error, RuntimeError) and not re.search("out of memory|can't allocate memory", str(error)):
            raise
        _exit_with_error(
            "The trainer ran out of memory. Lower training.dim or history_days in aln.yaml, or free some memory."
        )


def _configure_logging() -> None:
    logger = logging.getLogger("aln_train")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False


def _exit_with_error(message: str) -> NoReturn:
    Console(stderr=True, markup=False, highlight=False, soft_wrap=True).print(message, style="red")
    sys.exit(1)
