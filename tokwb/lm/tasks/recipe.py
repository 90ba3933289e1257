"""How networks are fine-tuned: the hyperparameters, the loss and the optimisers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import AdamW, Optimizer

from tokwb.evaluation.signature import Checksum
from tokwb.lm import alignment
from tokwb.lm.devices import on_device
from tokwb.lm.models.objective import Objective, Recipe
from tokwb.lm.models.optimizers import Muon
from tokwb.lm.models.table import pretrained_as, resolve

IGNORED = -100
"""The target for which transformers computes no loss."""


@dataclass(frozen=True, kw_only=True)
class FineTuningRecipe(Recipe):
    """The hyperparameters of fine-tuning. All of them count in a result's signature."""

    # The defaults in BERT's own code (google-research/bert: run_squad.py and optimization.py).
    epochs: int = 3
    batch_size: int = 32
    learning_rate: float = 5e-5
    warmup: float = 0.1
    decay: float = 0.9  # linear, over all steps after the warm-up
    weight_decay: float = 0.01  # here on biases and norms too
    grad_clip: float | None = 1.0
    span_window: int = 384  # max_seq_length
    passage_overlap: int = 128  # doc_stride, which there is the step between windows
    max_answer_pieces: int = 30  # max_answer_length
    # Our own choices. Narrow networks need higher rates: see `peak_rate`.
    base_width: int = 768  # of BERT-base
    width_exponent: float = 1.5
    max_learning_rate: float = 1e-3
    window: int = 512
    batches_sorted_together: int = 25
    # These matter only for networks that `train` pretrained: see `for_network`.
    min_steps: int = 0  # reached by more epochs, up to `max_epochs`
    max_epochs: int = 10
    matrix_rate: float = 0  # Muon's, as a multiple of the learning rate; 0 leaves them to AdamW
    embedding_rate: float = 1  # as a multiple of the learning rate
    head_rate: float = 1  # the same
    token_dropout: float = 0
    adam_beta2: float = 0.999

    def checksum(self) -> str:
        return str(Checksum(map(repr, [self, _OWN, _OWN_FOR_TOKENS])))

    def peak_rate(self, width: int) -> float:
        """Scale the rate to a network: learning_rate (base_width / width)^width_exponent."""
        rate: float = self.learning_rate * (self.base_width / width) ** self.width_exponent
        return min(rate, self.max_learning_rate)

    def for_network(self, model: Any, task: str) -> "FineTuningRecipe":
        """Give the recipe for this network, whose `learning_rate` is then the one to use."""
        if (entry := pretrained_as(model.config)) is None:
            return replace(
                self, learning_rate=self.peak_rate(model.config.get_text_config().hidden_size)
            )
        own = replace(self, **_OWN | (_OWN_FOR_TOKENS if task in ("tag", "span") else {}))
        # Adam's steps do not depend on a weight's size, so larger embeddings need a higher rate.
        scale = max(1, resolve(entry.recipe).embedding_std / _USUAL_EMBEDDING_STD)
        rate = own.peak_rate(model.get_input_embeddings().weight.shape[1])
        return replace(own, learning_rate=rate, embedding_rate=own.embedding_rate * scale)


RECIPE = FineTuningRecipe()

_USUAL_EMBEDDING_STD = 0.06
_OWN: dict[str, Any] = {
    "base_width": 128,
    "learning_rate": 1.5e-4,
    "max_learning_rate": 0.01,
    "embedding_rate": 100,
    "head_rate": 8,
    "token_dropout": 0.25,
    "min_steps": 400,
}
"""Our small networks know few words, so they learn a sentence's label mainly in the embeddings."""
_OWN_FOR_TOKENS: dict[str, Any] = {
    "learning_rate": 4e-3,
    "matrix_rate": 5,
    "embedding_rate": 1,
    "head_rate": 1,
    "token_dropout": 0.05,
    "weight_decay": 0.5,
    "adam_beta2": 0.9,  # a long memory would give a rare word's embedding very large steps
}
"""A label on every token is enough to train the layers too, with their optimiser, Muon."""


class TaskObjective(Objective):
    """The loss of the network's own head. Its examples are `Window`s, and every weight learns."""

    recipe: FineTuningRecipe

    def loss(self, examples: Sequence[Any]) -> Tensor:
        inputs = alignment.network_inputs(self.model, [window.pieces for window in examples])
        for name, first in examples[0].targets.items():
            rows = [window.targets[name] for window in examples]
            targets = torch.tensor(alignment.padded(rows, IGNORED) if np.ndim(first) else rows)
            inputs[name] = on_device(targets.numpy(), self.model.device)
        with self.model.get_input_embeddings().register_forward_hook(self._drop_tokens):
            loss: Tensor = self.model(**inputs).loss
        return loss

    def optimizers(self) -> list[Optimizer]:
        recipe, table = self.recipe, self.model.get_input_embeddings().weight
        rate, betas = recipe.learning_rate, (0.9, recipe.adam_beta2)
        matrices = {
            weight: None
            for name, weight in self.model.base_model.named_parameters()
            if recipe.matrix_rate and weight.ndim == 2 and "embed" not in name
        }
        body = set(self.model.base_model.parameters())
        head = [it for it in self.parameters() if it not in body]
        others = [it for it in self.parameters() if it in body - {table, *matrices}]
        multiples = [(others, 1), ([table], recipe.embedding_rate), (head, recipe.head_rate)]
        groups: Any = [{"params": weights, "lr": rate * times} for weights, times in multiples]
        adamw = AdamW(groups, rate, betas, weight_decay=recipe.weight_decay, fused=True)
        return [adamw, Muon(matrices, rate * recipe.matrix_rate, 0.9, 3)] if matrices else [adamw]

    def _drop_tokens(self, _: object, __: object, embedded: Tensor) -> Tensor:
        """Blank some tokens, so that the network learns to manage without a word that is new."""
        if not self.recipe.token_dropout:
            return embedded
        return embedded * (torch.rand_like(embedded[..., :1]) >= self.recipe.token_dropout)
