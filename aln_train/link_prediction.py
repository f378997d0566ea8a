"""TransE on a standard link prediction dataset: PKGE's trainer, evaluated with the literature's filtered metrics."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import torch

from aln_train.data.edges import encode_values
from aln_train.data.triples import Triples
from aln_train.errors import InvalidSplitError
from aln_train.models.pkge.ranking import FilteredRanking
from aln_train.models.pkge.sampling import MixedRelationSampler, RelationSampler, Sampler
from aln_train.models.pkge.trainer import TransE, TransETrainer
from aln_train.models.pkge.transe import Objective
from aln_train.training.device import create_generator
from aln_train.training.scheduler import PlateauScheduler

_COLUMNS = ["head", "relation", "tail"]
_MAX_VALIDATION_TRIPLES = 2000
# A small graph trains for several epochs between two validations.
_TRIPLES_PER_VALIDATION = 1_000_000
_MAX_EPOCHS_PER_VALIDATION = 20
_MAX_VALIDATION_COUNT = 10_000


@dataclass(frozen=True)
class LinkPredictionDataset:
    """The three splits, each [3, n]: head, relation and tail indices."""

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray
    entity_count: int
    relation_count: int

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read `train`, `valid` and `test`, each a Parquet file or a tab-separated `.txt` file."""
        tables = [_read_split(directory, split) for split in ("train", "valid", "test")]
        all_triples = pa.concat_tables(tables)
        entities = pc.unique(pa.chunked_array(all_triples["head"].chunks + all_triples["tail"].chunks))
        relations = pc.unique(all_triples["relation"])
        vocabularies = {"head": entities, "relation": relations, "tail": entities}
        train, valid, test = (
            np.stack([encode_values(table[column], vocabularies[column]) for column in _COLUMNS]) for table in tables
        )
        return cls(train, valid, test, len(entities), len(relations))

    def to_training_triples(self, device: torch.device) -> Triples:
        """Group the training split by relation."""
        pairs = self.train[::2, np.argsort(self.train[1], kind="stable")]
        boundaries = np.bincount(self.train[1], minlength=self.relation_count).cumsum()[:-1]
        pairs_by_relation = [[relation_pairs] for relation_pairs in np.split(pairs, boundaries, axis=1)]
        return Triples.from_pairs(pairs_by_relation, self.entity_count, device, is_typed=False)

    def create_sampler(self, negative_count: int, device: torch.device) -> Sampler:
        """Create the sampler of the training split that is fastest on `device`."""
        # The GPU kernel needs one relation per chunk, so that it updates that embedding once and not once per triple.
        if device.type == "cuda":
            return RelationSampler(self.to_training_triples(device), negative_count, "uniform")
        triples = torch.from_numpy(self.train).long()
        return MixedRelationSampler(triples, self.entity_count, self.relation_count, negative_count)

    def create_ranking(self, triples: np.ndarray, device: torch.device) -> FilteredRanking:
        """Prepare the ranking of `triples` [3, n], filtered by all three splits."""
        known_triples = np.concatenate([self.train, self.valid, self.test], axis=1)
        return FilteredRanking.from_triples(
            torch.from_numpy(triples).to(device).long(),
            torch.from_numpy(known_triples).to(device).long(),
            self.entity_count,
            self.relation_count,
        )

    def create_validation_ranking(self, device: torch.device) -> FilteredRanking:
        """Prepare the ranking of an evenly spaced sample of the validation split."""
        stride = math.ceil(self.valid.shape[1] / _MAX_VALIDATION_TRIPLES)
        return self.create_ranking(self.valid[:, ::stride], device)


@dataclass(frozen=True)
class LinkPredictionResult:
    """The test metrics and the training cost. The field names are the keys of the command's JSON output."""

    mrr: float
    hits_at_10: float
    triples_per_second: float
    seconds: float
    epochs: int


def evaluate_link_prediction(
    dataset: LinkPredictionDataset,
    objective: Objective,
    device: torch.device,
    *,
    dim: int,
    negative_count: int,
    learning_rate: float,
    is_reciprocal: bool,
    max_seconds: float | None,
) -> LinkPredictionResult:
    """Train until the validation MRR stops improving or `max_seconds` pass, then evaluate on the test split."""
    relation_row_count = dataset.relation_count * (2 if is_reciprocal else 1)
    model = TransE.initialize_randomly(
        dataset.entity_count, relation_row_count, dim, objective, create_generator(device, 0)
    )
    trainer = TransETrainer(model, dataset.create_sampler(negative_count, device), random_seed=0)
    validation = dataset.create_validation_ranking(device)
    scheduler = PlateauScheduler(
        "TransE",
        _MAX_VALIDATION_COUNT,
        max_epochs_without_improvement=2,
        max_decay_count=2,
        min_relative_improvement=0.002,
        max_seconds=max_seconds or math.inf,
    )

    embeddings = [model.entities.embeddings, model.relations.embeddings]
    best_embeddings = embeddings
    triple_count = dataset.train.shape[1]
    epochs_per_validation = min(_MAX_EPOCHS_PER_VALIDATION, math.ceil(_TRIPLES_PER_VALIDATION / triple_count))
    epoch_count = 0
    training_seconds = 0.0
    for _ in scheduler.iterate_epochs():
        start_time = time.perf_counter()
        losses = [
            trainer.train_epoch(epoch, learning_rate * scheduler.learning_rate_factor)
            for epoch in range(epoch_count, epoch_count + epochs_per_validation)
        ]
        loss = losses[-1].item()
        epoch_count += epochs_per_validation
        training_seconds += time.perf_counter() - start_time
        validation_ranks = validation.compute_ranks(embeddings[0], embeddings[1], objective.norm_order)
        scheduler.record_epoch(loss, validation_ranks.reciprocal().mean().item())
        if scheduler.is_at_best:
            best_embeddings = [tensor.clone() for tensor in embeddings]

    test_ranking = dataset.create_ranking(dataset.test, device)
    ranks = test_ranking.compute_ranks(best_embeddings[0], best_embeddings[1], objective.norm_order)
    return LinkPredictionResult(
        mrr=ranks.reciprocal().mean().item(),
        hits_at_10=(ranks <= 10).float().mean().item(),
        triples_per_second=epoch_count * triple_count / training_seconds,
        seconds=scheduler.elapsed_seconds,
        epochs=epoch_count,
    )


def _read_split(directory: Path, split: str) -> pa.Table:
    parquet_path = directory / f"{split}.parquet"
    text_path = directory / f"{split}.txt"
    schema = pa.schema(dict.fromkeys(_COLUMNS, pa.string()))
    if not parquet_path.exists() and not text_path.exists():
        raise InvalidSplitError(directory, split, f"neither {parquet_path.name} nor {text_path.name} exists.")
    try:
        if parquet_path.exists():
            table = pq.read_table(parquet_path, columns=_COLUMNS).cast(schema)
        else:
            table = pyarrow.csv.read_csv(
                text_path,
                pyarrow.csv.ReadOptions(column_names=_COLUMNS),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
                pyarrow.csv.ConvertOptions(column_types=schema),
            )
    except pa.ArrowException as error:
        reason = f"expected the columns head, relation and tail, tab-separated in text. {str(error).splitlines()[0]}"
        raise InvalidSplitError(directory, split, reason) from None
    if not len(table) or len(table.drop_null()) < len(table):
        raise InvalidSplitError(directory, split, "the split is empty, or a triple has a null value.")
    return table
