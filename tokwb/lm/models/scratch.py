"""Training from scratch: the recipe, optimisers and output layer that every architecture shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW, Optimizer

from tokwb.lm.devices import on_device
from tokwb.lm.models.objective import Pretraining, Recipe
from tokwb.lm.models.optimizers import Muon, RowAdagrad
from tokwb.lm.texts import Batches, Ids


@dataclass(frozen=True, kw_only=True)
class MuonRecipe(Recipe):
    """The defaults are for `tiny`. Muon trains the matrices, and AdamW or AdaGrad the rest."""

    # Peak learning rates: ours.
    learning_rate: float = 0.014  # of the matrices
    vector_rate: float = 0.002  # of gains, biases and positions
    embedding_rate: float = 0.3
    output_rate: float | None = 0.03  # None ties the output layer to the embeddings
    # The schedule: a plateau and a linear cooldown, as in modded-nanogpt. The shares are ours.
    warmup: float = 0.02
    decay: float = 0.6
    grad_clip: float | None = None
    # The optimisers.
    momentum: float = 0.9  # ours; larger sizes have torch.optim.Muon's 0.95
    newton_schulz_steps: int = 5  # torch.optim.Muon
    weight_decay: float = 0  # of the matrices
    adam_betas: tuple[float, float] = (0.8, 0.95)  # modded-nanogpt
    adam_eps: float = 1e-10  # modded-nanogpt
    sampling_power: float = 0.75  # of the counts, to draw pieces: word2vec's negative sampling
    more_samples: float = 1  # how many to draw, as a multiple of the size's `sampled_classes`
    # Initialisation: ours.
    embedding_std: float = 0.3
    output_gain: float = 1.0  # of the last norm

    _LARGER: ClassVar = {"output_rate": None, "momentum": 0.95}
    BY_SIZE: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "small": _LARGER | {"vector_rate": 0.003, "embedding_rate": 0.1, "output_gain": 0.03},
        "base": _LARGER | {"learning_rate": 0.01, "embedding_rate": 0.05, "output_gain": 0.02},
    }


class FromScratch(Pretraining):
    """A new network. A subclass is built from the run's `Batches`, `Recipe` and `RoleIds`."""

    recipe: MuonRecipe

    def __init__(self, model: Any, recipe: MuonRecipe, batches: Batches) -> None:
        super().__init__(model, recipe, batches)
        samples = batches.size.sampled_classes
        samples = samples and round(recipe.more_samples * samples)
        self.softmax = SoftmaxLoss(batches.counts, samples, recipe.sampling_power)
        self.initialize(model.base_model, recipe)

    @staticmethod
    def initialize(body: Any, recipe: Any) -> None:
        """Draw the first weights of a network without its head. The untrained control has these."""
        nn.init.normal_(body.get_input_embeddings().weight, std=recipe.embedding_std)

    def embed(self, ids: Ids | Tensor) -> Tensor:
        table = self.model.get_input_embeddings().weight
        indices = ids if isinstance(ids, Tensor) else on_device(ids, table.device)
        return functional.embedding(indices, table, sparse=self.softmax.is_sampled)

    def output_table(self) -> Tensor:
        is_tied, model = self.recipe.output_rate is None, self.model
        layer = model.get_input_embeddings() if is_tied else model.get_output_embeddings()
        table: Tensor = layer.weight
        return table

    def fix_to_frequencies(self, bias: Tensor) -> None:
        """Have an output layer's bias give each piece's frequency. Only the rest is learned."""
        bias.requires_grad_(False).copy_(torch.from_numpy(self.log_frequencies))

    def optimizers(self) -> list[Optimizer]:
        recipe = self.recipe
        inputs, outputs = self.model.get_input_embeddings().weight, self.output_table()
        tables: list[dict[str, Any]] = [{"params": [inputs]}]
        if recipe.output_rate is not None:
            tables.append({"params": [outputs], "lr": recipe.output_rate})
        matrices, vectors = list[Tensor](), list[Tensor]()
        for name, weight in self.named_parameters():
            if weight is not inputs and weight is not outputs and weight.requires_grad:
                is_matrix = weight.ndim == 2 and len(weight) > 2 and "embeddings" not in name
                (matrices if is_matrix else vectors).append(weight)
        adamw = partial(
            AdamW, betas=recipe.adam_betas, eps=recipe.adam_eps, weight_decay=0, fused=True
        )
        for_tables = RowAdagrad if self.softmax.is_sampled else adamw
        steps, decay = recipe.newton_schulz_steps, recipe.weight_decay
        return [
            Muon(matrices, recipe.learning_rate, recipe.momentum, steps, decay),
            adamw(vectors, recipe.vector_rate),
            for_tables(tables, recipe.embedding_rate),
        ]


class SoftmaxLoss(nn.Module):
    """Cross-entropy. With `samples`, training estimates the softmax's sum from that many pieces.

    On a CPU the output layer is nearly all of a small network's cost. So each step keeps piece j
    with probability p_j = min(1, samples * q_j), where q follows the counts to some `power`, and

        loss = -z_t + log(exp z_t + sum over the kept j != t of exp(z_j) / p_j)

    for logits z and the target t. The sum is unbiased, and only the rows used get a gradient.
    """

    def __init__(self, counts: Ids, samples: int | None, power: float) -> None:
        super().__init__()
        self.is_sampled = samples is not None
        weights = (counts + 1.0) ** power
        is_worthwhile = samples is not None and len(counts) > 2 * samples
        scale = (samples or 0) / weights.sum() if is_worthwhile else 1
        self._keep = np.minimum(1, scale * weights).astype(np.float32)

    def forward(self, hidden: Tensor, table: Tensor, targets: Ids, bias: Any = None) -> Tensor:
        """The mean loss of `hidden` (tokens, width) under the output layer `table` and `bias`."""
        bias = table.new_zeros(len(table)) if bias is None else bias
        logits, columns, _ = self.logits(hidden, table, targets, bias)
        return mean_cross_entropy(logits, columns)

    def logits(
        self, hidden: Tensor, table: Tensor, targets: Ids, bias: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of all pieces or of a draw, each target's column, and each column's id."""
        device = hidden.device
        if not (self.is_sampled and self.training):
            ids = torch.arange(len(table), device=device)
            return _all_logits(hidden, table, bias), on_device(targets, device), ids
        # Column 0 is a spare, for the targets that were not drawn.
        drawn = np.flatnonzero(torch.rand(len(self._keep)).numpy() < self._keep)
        column_of = np.zeros(len(self._keep), np.int64)
        column_of[drawn] = np.arange(1, len(drawn) + 1)
        offsets = on_device(np.append(np.float32(-np.inf), -np.log(self._keep[drawn])), device)
        used = on_device(np.concatenate([[0], drawn, targets]), device)
        parts = [len(offsets), len(targets)]
        drawn_rows, target_rows = functional.embedding(used, table, sparse=True).split(parts)
        drawn_bias, target_bias = bias[used].split(parts)
        logits = functional.linear(hidden, drawn_rows, drawn_bias + offsets).float()
        columns = on_device(column_of[targets], device)
        logits.scatter_(1, columns[:, None], ((hidden * target_rows).sum(1) + target_bias)[:, None])
        return logits, columns, used[: len(offsets)]


def _all_logits(hidden: Tensor, table: Tensor, bias: Tensor) -> Tensor:
    # A GPU multiplies several times faster where the rows are a multiple of 64.
    spare = -len(table) % 64
    offsets = functional.pad(bias, (0, spare), value=-torch.inf)
    return functional.linear(hidden, functional.pad(table, (0, 0, 0, spare)), offsets)


def mean_cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean loss, which is 0 if a batch happens to have nothing to predict."""
    # Autocast would copy the logits, the largest array of a step, to float32.
    with torch.autocast(logits.device.type, enabled=False):
        losses = functional.cross_entropy(logits, targets, reduction="none")
    return losses.float().sum() / max(1, len(targets))
