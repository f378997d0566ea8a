"""Trains the ranker's trees, and selects its ensemble weights on held-out pseudo-campaigns.

A pseudo-campaign is a generated campaign whose seeds are the users who converted on one brand, genre or item.
"""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xgboost

from aln_jobs.ml.features.registry import FEATURES, list_feature_names
from aln_jobs.ml.scorers.ranker_model import EnsembleWeights, RankerModel, RankerValidation
from aln_jobs.ml.scorers.registry import get_ranker_path
from aln_jobs.ml.training.training_groups import TrainingGroup, build_training_groups
from aln_schemas.artifacts.files import delete_path
from aln_schemas.artifacts.model import (
    BACKDATED_DAYS_DIRECTORY,
    BACKDATED_MODEL_DIRECTORY,
    BACKTEST_DIRECTORY,
    RANKER_TRAINING_DIRECTORY,
)
from aln_schemas.artifacts.weights import WEIGHTS_PATTERN
from aln_schemas.scorers import RANKER_NAMES, get_scorer_spec

logger = logging.getLogger(__name__)

_MIN_TRAINING_GROUP_COUNT = 40
_MIN_VALIDATION_GROUP_COUNT = 8
_MAX_BIN = 64
_BOOSTER_PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 4,
    "eta": 0.08,
    "min_child_weight": 20,
    "subsample": 0.5,
    "colsample_bynode": 0.15,
    "max_bin": _MAX_BIN,
}
_BOOSTING_ROUNDS = 130
_DEFAULT_WEIGHTS = EnsembleWeights(trees=0.6, linear=0.25, logistic=0.15)
_WEIGHTS_WITHOUT_TREES = EnsembleWeights(trees=0, linear=0.7, logistic=0.3)
_CANDIDATE_WEIGHTS = (
    _DEFAULT_WEIGHTS,
    EnsembleWeights(trees=0.3, linear=0.3, logistic=0.4),
    _WEIGHTS_WITHOUT_TREES,
    EnsembleWeights(trees=0, linear=0, logistic=1),
)
_MIN_GAIN_STANDARD_ERRORS = 1.5  # by which a candidate must beat the default weights


def train_rankers(model_directory: Path, ranker_names: Collection[str]) -> None:
    """Write each ranker's model file from the training data in `model_directory`, then reduce that to a backtest."""
    training_directory = model_directory / RANKER_TRAINING_DIRECTORY
    groups = build_training_groups(training_directory)
    for name in sorted(ranker_names):
        model = fit_ranker(groups, use_graph_features=get_scorer_spec(name).uses_graph_features)
        model.write_file(get_ranker_path(model_directory, name))
        if model.booster is None:
            logger.warning("  %s: only %d pseudo-campaigns in the history, so it uses linear scores", name, len(groups))
        else:
            recalls = ", ".join(f"{scorer} {recall:.3f}" for scorer, recall in model.validation.recalls.items())
            group_count = model.validation.training_group_count
            logger.info("  %s: trained on %d pseudo-campaigns; validation recall: %s", name, group_count, recalls)
    _convert_to_backtest(training_directory, model_directory / BACKTEST_DIRECTORY)


def fit_ranker(groups: Sequence[TrainingGroup], *, use_graph_features: bool = True) -> RankerModel:
    """Train and validate a ranker. With too few groups, the result has no trees."""
    feature_names = list_feature_names(use_graph_features=use_graph_features)
    training_groups = [group for group in groups if not group.is_validation]
    validation_groups = [group for group in groups if group.is_validation]
    validation = RankerValidation(len(training_groups), len(validation_groups))
    if len(training_groups) < _MIN_TRAINING_GROUP_COUNT or len(validation_groups) < _MIN_VALIDATION_GROUP_COUNT:
        return RankerModel(feature_names, None, _WEIGHTS_WITHOUT_TREES, validation)

    columns = [np.concatenate([group.features[name] for group in training_groups]) for name in feature_names]
    labels = np.concatenate([group.labels for group in training_groups])
    weights = np.concatenate([group.weights for group in training_groups])
    matrix = xgboost.QuantileDMatrix(np.column_stack(columns), labels, weight=weights, max_bin=_MAX_BIN)
    constraints = tuple(int(FEATURES[name].is_monotone) for name in feature_names)
    booster = xgboost.train(_BOOSTER_PARAMETERS | {"monotone_constraints": constraints}, matrix, _BOOSTING_ROUNDS)
    return _select_ensemble_weights(
        RankerModel(feature_names, booster, _DEFAULT_WEIGHTS, validation), validation_groups
    )


def _select_ensemble_weights(model: RankerModel, groups: Sequence[TrainingGroup]) -> RankerModel:
    """Return `model` with the best candidate weights, and with its and the baselines' recall on `groups`."""
    recall_rows = []
    for group in groups:
        components = np.stack([*model.predict_components(group.features), group.baseline_scores["logistic"]])
        recall_rows.append([group.compute_recall(np.array(weights) @ components) for weights in _CANDIDATE_WEIGHTS])
    candidate_recalls = np.array(recall_rows)
    gains = candidate_recalls - candidate_recalls[:, :1]
    best_index = int(np.argmax(gains.mean(0) - _MIN_GAIN_STANDARD_ERRORS * gains.std(0) / np.sqrt(len(gains))))

    recalls = {"ensemble": float(candidate_recalls.mean(0)[best_index])}
    for name in groups[0].baseline_scores:
        recalls[name] = float(np.mean([group.compute_recall(group.baseline_scores[name]) for group in groups]))
    validation = replace(model.validation, recalls=recalls)
    return replace(model, ensemble_weights=_CANDIDATE_WEIGHTS[best_index], validation=validation)


def _convert_to_backtest(training_directory: Path, backtest_directory: Path) -> None:
    """Retain the first and last date of the training data as the model's backtest, and delete the rest.

    The trees were trained on the period between these dates, so the backtest's rankers have no trees.
    """
    day_directories = sorted(training_directory.glob(f"{BACKDATED_DAYS_DIRECTORY}/*"))
    if day_directories and not backtest_directory.exists():
        backdated_model_directory = training_directory / BACKDATED_MODEL_DIRECTORY
        for weights_path in backdated_model_directory.glob(WEIGHTS_PATTERN):
            weights_path.unlink()
        for name in RANKER_NAMES:
            model = fit_ranker([], use_graph_features=get_scorer_spec(name).uses_graph_features)
            model.write_file(get_ranker_path(backdated_model_directory, name))
        training_directory.rename(backtest_directory)
        for day_directory in day_directories[1:-1]:
            delete_path(backtest_directory / BACKDATED_DAYS_DIRECTORY / day_directory.name)
    delete_path(training_directory)
