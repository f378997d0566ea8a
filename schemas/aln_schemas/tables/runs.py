"""Stage runs, models and training curves."""

from aln_schemas.tables.table import AS_OF, MODEL_VERSION, Column, Table

RUNS = Table(
    "runs",
    "One row per stage that did any work or failed, or that was up to date after a failure.",
    (
        Column("started_at", "timestamp", "The command's start time; the same for all its stages."),
        AS_OF,
        Column("stage", "string", "The stage name."),
        Column("is_backfill", "boolean", "Whether the stage was part of a backfill."),
        Column("succeeded", "boolean", "Whether the stage succeeded."),
        Column("seconds", "double", "The stage's duration."),
        Column("message", "string", "The stage's summary or error message.", is_personal=True, erasure_match="text"),
    ),
)

MODELS = Table(
    "models",
    "One row per model that has scored an audience.",
    (
        MODEL_VERSION,
        Column("as_of", "date", "The model was trained on data from before this day."),
        Column("parent", "string", "The model that it was warm-started from.", is_required=False),
        Column("horizon_days", "long", "The prediction horizon."),
        Column("settings", "string", "The training settings, as JSON."),
        Column("ranker_recall", "double", "The ranker's recall on held-out pseudo-campaigns.", is_required=False),
        Column("most_active_recall", "double", "The recall of `most_active` on the same campaigns.", is_required=False),
    ),
    unique_columns=("model_version",),
)

TRAINING_CURVES = Table(
    "training_curves",
    "One row per model, network and training epoch.",
    (
        MODEL_VERSION,
        Column("network", "string", "PKGE, or one of the two GCNs."),
        Column("round", "long", "The epoch, starting at 1.", value_range=(1, None)),
        Column("loss", "double", "The training loss."),
        Column("score", "double", "The validation score; higher is better."),
        Column("seconds", "double", "The cumulative training time."),
    ),
)
