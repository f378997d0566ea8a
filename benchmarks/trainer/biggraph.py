"""The PyTorch-BigGraph baseline, run through its command-line entry point."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import torch
from torch import Tensor

from aln_train.link_prediction import LinkPredictionDataset


@dataclass(frozen=True)
class BigGraphConfig:
    """The baseline's tuned hyperparameters."""

    learning_rate: float = 0.1
    loss: str = "ranking"
    batch_size: int = 1024
    batch_negative_count: int = 0  # the other negatives are uniform
    has_dynamic_relations: bool = False


@dataclass(frozen=True)
class BigGraphRun:
    """A finished training run, with a checkpoint of each epoch."""

    epoch_seconds: list[float]  # from its log, so without start-up, loading and saving
    checkpoint_directory: Path
    relation_count: int
    config: BigGraphConfig

    def load_embeddings(self, epoch: int) -> tuple[Tensor, Tensor]:
        """Return the entity embeddings, and the head-to-tail translations followed by any tail-to-head ones."""
        directory = self.checkpoint_directory / f"epoch_{epoch}"
        with h5py.File(directory / f"embeddings_all_0.v{epoch}.h5") as file:
            entities = torch.from_numpy(file["embeddings"][...])
        with h5py.File(directory / f"model.v{epoch}.h5") as file:
            operators = file["model/relations"]
            if self.config.has_dynamic_relations:
                names = [f"0/operator/{side}/translations" for side in ("lhs", "rhs")]
                return entities, torch.cat([torch.from_numpy(operators[name][...]) for name in names])
            names = [f"{relation}/operator/rhs/translation" for relation in range(self.relation_count)]
            return entities, -torch.stack([torch.from_numpy(operators[name][...]) for name in names])


@contextmanager
def train_biggraph(
    dataset: LinkPredictionDataset,
    config: BigGraphConfig,
    *,
    dim: int,
    negative_count: int,
    epoch_count: int,
    worker_count: int,
) -> Iterator[BigGraphRun]:
    """Train TransE in a temporary directory, which exists until the block ends."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        (directory / "entity_count_all_0.txt").write_text(str(dataset.entity_count))
        (directory / "dynamic_rel_count.txt").write_text(str(dataset.relation_count))
        with h5py.File(directory / "edges_0_0.h5", "w") as file:
            file.attrs["format_version"] = 1
            for name, column in zip(("lhs", "rel", "rhs"), dataset.train, strict=True):
                file[name] = column.astype("int64")
        relations = range(1 if config.has_dynamic_relations else dataset.relation_count)
        settings = {
            "entity_path": directory_name,
            "edge_paths": [directory_name],
            "checkpoint_path": str(directory / "model"),
            "checkpoint_preservation_interval": 1,
            "entities": {"all": {"num_partitions": 1}},
            "relations": [
                {"name": str(relation), "lhs": "all", "rhs": "all", "operator": "translation"} for relation in relations
            ],
            "dynamic_relations": config.has_dynamic_relations,
            "dimension": dim,
            "comparator": "l2",
            "global_emb": False,
            "loss_fn": config.loss,
            "margin": 1.0,
            "lr": config.learning_rate,
            "batch_size": config.batch_size,
            "num_batch_negs": config.batch_negative_count,
            "num_uniform_negs": negative_count - config.batch_negative_count,
            "num_epochs": epoch_count,
            "workers": worker_count,
            "hogwild_delay": 0.0,
            "eval_fraction": 0.0,
        }
        (directory / "config.py").write_text(f"def get_torchbiggraph_config():\n    return {settings!r}\n")
        command = [Path(sys.executable).with_name("torchbiggraph_train"), directory / "config.py"]
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        if process.returncode:
            raise SystemExit(process.stdout)
        epoch_seconds = list(map(float, re.findall(r"Processed \d+ edges in ([\d.]+) s", process.stdout)))
        yield BigGraphRun(epoch_seconds, directory / "model", dataset.relation_count, config)
