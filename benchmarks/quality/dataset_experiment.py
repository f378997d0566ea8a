"""One dataset's campaigns, trained models and cached results."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import yaml

from aln_jobs.ml.data.embeddings import EmbeddingSet
from aln_jobs.ml.evaluation.backtest import Backtest, average_by_campaign, evaluate_scores, train_backtest
from aln_jobs.ml.evaluation.cases import EvaluationCase
from aln_jobs.ml.evaluation.metrics import Metric
from aln_jobs.ml.evaluation.pseudo_campaigns import PseudoCampaigns
from aln_jobs.ml.features.user import UserFeatures
from aln_schemas.artifacts.model import BACKDATED_MODEL_DIRECTORY, RANKER_TRAINING_DIRECTORY
from benchmarks.quality.datasets import DatasetSpec

RECALL_METRIC = Metric("recall", 0.05)
_CAMPAIGN_COUNT = 60
_MIN_SEED_COUNT = 30
_MIN_CONVERTER_COUNT = 12
_SNAPSHOT_PATTERN = "lake/artifacts/snapshots/2*"


@dataclass(frozen=True)
class DatasetExperiment:
    """Computes each artifact of a dataset on first use, and caches it under `cache_root`."""

    dataset: DatasetSpec
    data_root: Path
    cache_root: Path

    @property
    def cache_directory(self) -> Path:
        """This dataset's subdirectory of `cache_root`."""
        return self.cache_root / "-".join(filter(None, (self.dataset.name, self.dataset.only_service)))

    def load_or_compute(self, cache_key: str, compute_array: Callable[[], np.ndarray]) -> np.ndarray:
        """Return the cached array, computing it if it is missing."""
        path = self.cache_directory / f"{cache_key}.npy"
        if not path.exists():
            print(f"{self.cache_directory.name}: {cache_key}", file=sys.stderr, flush=True)
            self.cache_directory.mkdir(parents=True, exist_ok=True)
            np.save(path, compute_array())
        return np.load(path)

    @cached_property
    def snapshot_directory(self) -> Path:
        """The snapshot as of the dataset's end date."""
        workspace_directory = self.cache_directory / "workspace"
        if not any(workspace_directory.glob(_SNAPSHOT_PATTERN)):
            self._build_snapshot(workspace_directory)
        return next(workspace_directory.glob(_SNAPSHOT_PATTERN))

    def load_or_train_backtest(self, scorer_names: Sequence[str], **training_overrides: object) -> Backtest:
        """Return the cached backtest with these training settings, training it if it is missing or incomplete."""
        directory = self.cache_directory / format_cache_key("model", training_overrides)
        model_directory = directory / BACKDATED_MODEL_DIRECTORY
        if model_directory.exists() and not (model_directory / RANKER_TRAINING_DIRECTORY).exists():
            return Backtest.from_directory(directory)
        shutil.rmtree(directory, ignore_errors=True)
        lookback_days = self.dataset.lookback_days
        return train_backtest(self.snapshot_directory, directory, scorer_names, lookback_days, training_overrides)

    @cached_property
    def default_backtest(self) -> Backtest:
        """The backtest with the default training settings."""
        return self.load_or_train_backtest(["ranker", "ranker_no_graph", "similarity", "pkge"])

    @property
    def cutoff_embeddings(self) -> EmbeddingSet:
        """The embedding set that all user indices and nodes refer to."""
        return self.default_backtest.cutoff_embeddings

    @cached_property
    def pseudo_campaigns(self) -> PseudoCampaigns:
        """All pseudo-campaigns of the default backtest."""
        return PseudoCampaigns.from_embeddings(self.cutoff_embeddings, self.default_backtest.latest_embeddings)

    @cached_property
    def candidate_mask(self) -> np.ndarray:
        """The warm users with at least `min_conversion_count` conversions in the campaigns' service."""
        users = self.cutoff_embeddings.users
        nodes = self.cutoff_embeddings.nodes
        service_node = nodes.service[self._attribute_nodes[0]]
        conversion_counts = UserFeatures(users, nodes).service_conversions[:, [service_node]].toarray()[:, 0]
        return users.is_warm & (conversion_counts >= self.dataset.min_conversion_count)

    @cached_property
    def campaign_nodes(self) -> list[int]:
        """A random sample of the attribute values with enough seeds and converters."""

        def is_large_enough(node: int) -> bool:
            case = self.filter_converters(self.pseudo_campaigns.create_rule_case(node))
            return len(case.seed_indices) >= _MIN_SEED_COUNT and len(case.converter_indices) >= _MIN_CONVERTER_COUNT

        shuffled_nodes = np.random.default_rng(0).permutation(self._attribute_nodes)
        return list(islice(filter(is_large_enough, shuffled_nodes), _CAMPAIGN_COUNT))

    @cached_property
    def cases(self) -> list[EvaluationCase]:
        """The rule case of each of `campaign_nodes`."""
        return [self.filter_converters(self.pseudo_campaigns.create_rule_case(node)) for node in self.campaign_nodes]

    def filter_converters(self, case: EvaluationCase) -> EvaluationCase:
        """Retain the converters who are in `candidate_mask`."""
        return replace(case, converter_indices=case.converter_indices[self.candidate_mask[case.converter_indices]])

    def compute_recalls(self, scores: np.ndarray, cases: Sequence[EvaluationCase] | None = None) -> np.ndarray:
        """Return each campaign's `RECALL_METRIC` for scores of shape [users, cases]."""
        contributions = evaluate_scores(scores, cases or self.cases, self.candidate_mask, [RECALL_METRIC])
        return average_by_campaign(contributions)[:, 0]

    @cached_property
    def _attribute_nodes(self) -> np.ndarray:
        relation = self.cutoff_embeddings.metadata.relations.index(f"attribute:{self.dataset.campaign_attribute}")
        usable_nodes = self.pseudo_campaigns.usable_nodes
        return usable_nodes[self.cutoff_embeddings.nodes.relation[usable_nodes] == relation]

    def _build_snapshot(self, workspace_directory: Path) -> None:
        source_directory = self.data_root / self.dataset.name
        config = yaml.safe_load((source_directory / "aln.yaml").read_text())
        for section in ("events", "items"):
            config[section] = {
                name: source
                for name, source in config.get(section, {}).items()
                if self.dataset.only_service in (None, source["service"])
            }
        workspace_directory.mkdir(parents=True, exist_ok=True)
        shutil.copytree(
            source_directory / "raw", workspace_directory / "raw", copy_function=shutil.copyfile, dirs_exist_ok=True
        )
        (workspace_directory / "aln.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        stage_options = [f"--stage={name}" for name in ("ingest", "triples", "snapshot")]
        command = [sys.executable, "-m", "aln_jobs", "run", f"--as-of={self.dataset.end_date}", *stage_options]
        subprocess.run(command, cwd=workspace_directory, check=True)


def format_cache_key(prefix: str, training_overrides: Mapping[str, object]) -> str:
    """Return a file name such as `similarity-aggregator=attention1`."""
    return "-".join([prefix, *(f"{key}={value}" for key, value in training_overrides.items())])
