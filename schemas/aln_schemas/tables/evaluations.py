"""Backtest results."""

from aln_schemas.tables.table import AS_OF, DEFINITION, Column, Table

EVALUATIONS = Table(
    "evaluations",
    "One row per backtested campaign, day, scorer, metric and audience size.",
    (
        AS_OF,
        Column("made_by", "string", "The command: `aln run` or `aln evaluate`.", allowed_values=("run", "evaluate")),
        Column("cutoff", "date", "The backtest's model was trained only on data from before this day."),
        Column(
            "method",
            "string",
            "Conversions after the cutoff (for a rule), cross-validation on the seeds (for a list), or "
            "pseudo-campaigns.",
            allowed_values=("forward", "held_back", "pseudo"),
        ),
        Column("campaign", "string", "The campaign; null for the mean over the method's campaigns.", is_required=False),
        DEFINITION,
        Column("scorer", "string", "The evaluated scorer."),
        Column("without", "string", "The service whose events were hidden from the scorer, if any.", is_required=False),
        Column(
            "measure",
            "string",
            "The metric. Lift is precision divided by the base rate.",
            allowed_values=("precision", "recall", "lift", "pr_auc"),
        ),
        Column(
            "size",
            "double",
            "The audience size as a share of the candidates; null for `pr_auc`.",
            is_required=False,
            value_range=(0, 1),
        ),
        Column("value", "double", "The metric's value.", value_range=(0, None)),
        Column("low", "double", "The lower bound of its 95% bootstrap interval."),
        Column("high", "double", "The upper bound of that interval."),
        Column("against", "string", "The baseline scorer."),
        Column("ratio", "double", "`value` divided by the baseline's; null if that is zero.", is_required=False),
        Column("ratio_low", "double", "The lower bound of the ratio's paired 95% interval.", is_required=False),
        Column("ratio_high", "double", "The upper bound of that interval; null if unbounded.", is_required=False),
        Column("campaigns", "long", "The number of campaigns that the row covers.", value_range=(1, None)),
        Column("converters", "long", "The number of positive users.", value_range=(1, None)),
    ),
)
