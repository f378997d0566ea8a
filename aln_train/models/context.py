"""The inputs that every embedding model trains and embeds with."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch

from aln_train.data.graph import Graph
from aln_train.models.node_features import NodeFeatures
from aln_train.models.pkge.model import PKGE


@dataclass(frozen=True)
class ModelContext:
    """A model directory, the graph that it is applied to, and the device."""

    directory: Path
    graph: Graph
    device: torch.device

    @cached_property
    def pkge(self) -> PKGE:
        """The directory's trained PKGE."""
        return PKGE.load(self.directory)

    @cached_property
    def node_features(self) -> NodeFeatures:
        """The features of the graph's nodes under `pkge`."""
        return NodeFeatures.from_graph(self.graph, self.pkge, self.device)


@dataclass(frozen=True)
class TrainingOptions:
    """The options of one training run that are not hyperparameters."""

    memory_budget_bytes: int  # for the graph and its embeddings; users are sampled to fit
    parent_directory: Path | None = None  # the model to warm-start from and to compare with
    checkpoint_interval_seconds: float = math.inf
