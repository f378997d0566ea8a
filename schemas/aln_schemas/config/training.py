"""The `training:` section of `aln.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from aln_schemas.config.base import Action, ConfigModel, ensure_list


class TrainingOptions(ConfigModel):
    """The prediction target, the training schedule and the hyperparameters."""

    conversions: Annotated[list[Action], BeforeValidator(ensure_list), Field(min_length=1)] | None = Field(
        default=None,
        description="The actions to predict and to sum spend over. By default, per service, an action with a name such "
        "as buy, purchase, order or booking, or else the least frequent action.",
    )
    horizon_days: PositiveInt | None = Field(
        default=None,
        description="The prediction horizon, which also scales the time decays. By default the days in which the last "
        "year's average customer converts once, from 30 to 122, or a third of a shorter history.",
    )
    every_days: PositiveInt = Field(default=7, description="The training interval in days.")
    dim: int = Field(default=64, ge=2, le=1024, description="The embedding dimension.")
    learning_rate: PositiveFloat = Field(
        default=0.3, description="The learning rate of entity embeddings. That of relations is capped at 0.1."
    )
    margin: PositiveFloat = Field(default=3.0, description="The margin γ of the margin loss.")
    negatives: int = Field(default=32, ge=2, le=1024, description="Negative samples for each side of a triple.")
    negatives_from: Literal["chunk", "uniform"] = Field(
        default="chunk", description="Samples negatives from the other triples of a chunk, or uniformly from entities."
    )
    norm: Literal["l1", "l2"] = Field(default="l2", description="PKGE's distance norm. `l1` is several times slower.")
    loss: Literal["margin", "softmax"] = Field(default="softmax", description="PKGE's loss. The paper uses `margin`.")
    max_epochs: PositiveInt = Field(default=50, description="PKGE's epoch limit. It usually stops much earlier.")
    aggregator: Literal["mean", "attention1", "attention2"] = Field(
        default="mean", description="The neighbor aggregator of both GCNs."
    )
    layers: int = Field(default=2, ge=1, le=6, description="The layer count of the knowledge GCN, at most 6.")
    pkge: bool = Field(default=True, description="`false` initializes the GCN with random embeddings.")
    knowledge_queries: bool = Field(default=True, description="`false` uses plain neighbor embeddings as messages.")
    relu: bool = Field(default=False, description="`true` adds a ReLU after each layer.")
    seed: int = Field(default=0, ge=0, lt=2**32, description="The trainer's random seed.")

    def to_trainer_options(self) -> dict[str, Any]:
        """Return the options without those that the pipeline resolves before it writes a snapshot."""
        return self.model_dump(exclude={"conversions", "horizon_days", "every_days"})
