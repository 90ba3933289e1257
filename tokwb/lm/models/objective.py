"""What the training loop trains: a network with its loss, its optimisers and its recipe."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from torch import Tensor, nn
from torch.optim import Optimizer

from tokwb.evaluation.signature import Checksum
from tokwb.lm.texts import Batches, Ids

RoleIds = Mapping[str, int]
"""The id of the special token for each role, such as `bos` or `mask`."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Hyperparameters. These are the loop's; each subclass gives their values and adds its own.

    A comment names the source of a value. "Ours" marks a choice that follows no publication.
    """

    warmup: float
    """The share of the steps over which the learning rate rises from zero."""
    decay: float
    """The share of the steps, at the end, over which it falls to zero."""
    grad_clip: float | None
    """The greatest norm of a step's gradient."""
    BY_SIZE: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """What differs from the defaults, by the name of the size."""

    @classmethod
    def for_size(cls, name: str, **changes: Any) -> Self:
        return cls(**cls.BY_SIZE.get(name, {}), **changes)

    def checksum(self) -> str:
        """A checksum of every value, for a signature."""
        return str(Checksum([repr(asdict(self))]))


class Objective(nn.Module, ABC):
    """Holds every weight that is trained. A batch is a sequence of examples, of any kind."""

    def __init__(self, model: Any, recipe: Recipe) -> None:
        """`model` is the transformers model to save. It may be only a part of what is trained."""
        super().__init__()
        self.model, self.recipe = model, recipe

    @abstractmethod
    def loss(self, examples: Sequence[Any]) -> Tensor:
        """The mean loss. Draw with torch's generator, which the loop seeds for every step."""

    @abstractmethod
    def optimizers(self) -> list[Optimizer]:
        """The optimisers, at their peak rates. A `learning_rate` sets the first and scales all."""

    def weight(self, examples: Sequence[Any]) -> int:
        """How many terms `loss` is the mean of, so that processes can join their shares."""
        return len(examples)


class Evaluated(NamedTuple):
    """The total loss of some predictions, by the network and by frequencies alone."""

    nats: float
    frequency_nats: float
    predictions: int


class Pretraining(Objective):
    """An objective that predicts tokens. Unless a subclass says otherwise, examples are windows."""

    def __init__(self, model: Any, recipe: Recipe, batches: Batches) -> None:
        super().__init__(model, recipe)
        smoothed = batches.counts + 0.5
        self.log_frequencies = np.log(smoothed / smoothed.sum())

    def targets(self, examples: Sequence[Any]) -> Ids:
        """The tokens that `loss` is the mean over."""
        return np.concatenate([window[1:] for window in examples])

    def weight(self, examples: Sequence[Any]) -> int:
        return len(self.targets(examples)) if examples else 0

    def evaluate(self, examples: Sequence[Any]) -> Evaluated:
        """Score held-out examples. Call it in evaluation mode, with no gradients."""
        targets = self.targets(examples)
        nats = float(self.loss(examples)) * len(targets)
        return Evaluated(nats, -self.log_frequencies[targets].sum(), len(targets))

    def flops_per_token(self, context: int) -> float:
        """The cost of both passes, with the whole output layer even where training samples it.

        6 (weights outside the embeddings + pieces * width) + 6 layers * width * context
        """
        tables = [self.model.get_input_embeddings(), self.model.get_output_embeddings()]
        table_weights = {table.weight for table in tables if table is not None}
        body = sum(weight.numel() for weight in set(self.parameters()) - table_weights)
        pieces, width = tables[0].weight.shape
        attends = hasattr(self.model.config, "num_attention_heads")
        attention = self.model.config.num_hidden_layers * width * context if attends else 0
        return float(6 * (body + pieces * width + attention))
