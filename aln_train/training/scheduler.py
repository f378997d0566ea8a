"""Learning rate decay and early stopping, driven by a validation score."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from aln_train.errors import DivergenceError

logger = logging.getLogger(__name__)

type TrainingCurve = list[dict[str, float]]  # the `loss`, `score` and cumulative `seconds` of each epoch

_DECAY_FACTOR = 0.3
_DECAY_TIME_FRACTIONS = (0.6, 0.85)  # of `max_seconds`


@dataclass
class PlateauScheduler:
    """Decays the learning rate at each plateau of the score, and stops at the plateau after `max_decay_count` decays.

    Its whole state is `curve`, so saving that is enough to resume.
    """

    title: str
    max_epochs: int
    max_epochs_without_improvement: int = 2
    max_decay_count: int = 1
    min_relative_improvement: float = 0.005
    max_seconds: float = math.inf
    curve: TrainingCurve = field(default_factory=list)
    _epoch_start_time: float = 0.0

    def iterate_epochs(self) -> Iterator[int]:
        """Yield epoch indices until training should stop. The caller must call `record_epoch` once for each."""
        console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
        columns = TextColumn("{task.description}"), BarColumn(), TextColumn("{task.fields[note]}"), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task(self.title, total=self.max_epochs, note="")
            while not self.is_finished:
                self._epoch_start_time = time.perf_counter()
                yield len(self.curve)
                progress.update(task, completed=len(self.curve), note=f"validation {self.latest_score:.4f}")
        logger.info(
            "  %s: %d epochs, validation %.4f, %.1f s",
            self.title,
            len(self.curve),
            self.latest_score,
            self.elapsed_seconds,
        )

    def record_epoch(self, loss: float, score: float) -> None:
        """Append an epoch's training loss and validation score, for which higher is better."""
        if not math.isfinite(loss + score):
            raise DivergenceError(f"{self.title}: the loss of epoch {len(self.curve) + 1}")
        seconds = self.elapsed_seconds + time.perf_counter() - self._epoch_start_time
        self.curve.append({"loss": loss, "score": score, "seconds": seconds})

    @property
    def latest_score(self) -> float:
        """The validation score of the last recorded epoch."""
        return self.curve[-1]["score"]

    @property
    def elapsed_seconds(self) -> float:
        """The total duration of the recorded epochs."""
        return self.curve[-1]["seconds"] if self.curve else 0.0

    @property
    def is_at_best(self) -> bool:
        """Whether the last recorded epoch has the highest score."""
        return self.latest_score == max(point["score"] for point in self.curve)

    @property
    def learning_rate_factor(self) -> float:
        """The multiplier of the base learning rate. It also decays as `max_seconds` approaches."""
        time_decay_count = sum(self.elapsed_seconds > fraction * self.max_seconds for fraction in _DECAY_TIME_FRACTIONS)
        return _DECAY_FACTOR ** max(self._count_plateaus(), time_decay_count)

    @property
    def is_finished(self) -> bool:
        """Whether training should stop."""
        has_reached_limit = len(self.curve) >= self.max_epochs or self.elapsed_seconds >= self.max_seconds
        return has_reached_limit or self._count_plateaus() > self.max_decay_count

    def _count_plateaus(self) -> int:
        best_score = None
        epochs_without_improvement = 0
        plateau_count = 0
        for score in (point["score"] for point in self.curve):
            if best_score is None or score > best_score + self.min_relative_improvement * abs(best_score):
                best_score = score
                epochs_without_improvement = 0
                continue
            epochs_without_improvement += 1
            if epochs_without_improvement == self.max_epochs_without_improvement:
                plateau_count += 1
                epochs_without_improvement = 0
        return plateau_count
