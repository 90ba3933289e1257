"""What the causal architectures share: the output layer, the loss and the optimisers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import AdamW, Optimizer

from tokwb.lm.devices import on_device
from tokwb.lm.objective import Pretraining, Setup
from tokwb.lm.optimizers import Muon, RowAdagrad
from tokwb.lm.softmax import SoftmaxLoss
from tokwb.lm.texts import Ids


def causal_settings(setup: Setup) -> dict[str, Any]:
    """The part of a config that does not depend on the architecture."""
    return {
        "vocab_size": setup.vocab_size,
        "hidden_size": setup.size.width,
        "max_position_embeddings": setup.windows.context,
        "tie_word_embeddings": setup.size.output_rate is None,
        # One token stands between documents, so it both starts and ends them.
        "bos_token_id": setup.roles["bos"],
        "eos_token_id": setup.roles["bos"],
    }


def padded(rows: Sequence[Ids]) -> tuple[Ids, Ids]:
    """The rows as one rectangle, and where their own tokens are when it is flattened.

    The padding comes last, where a causal network cannot see it, so it needs no mask.
    """
    lengths = np.array([len(row) for row in rows])
    is_token = np.arange(max(1, lengths.max())) < lengths[:, None]
    rectangle = np.zeros(is_token.shape, np.int64)
    rectangle[is_token] = np.concatenate(rows)
    return rectangle, np.flatnonzero(is_token)


class NextToken(Pretraining):
    """A new network that learns to predict each token from those before it."""

    def __init__(self, setup: Setup, model: Any, last_norm: nn.LayerNorm) -> None:
        super().__init__()
        self.model, self._size = model, setup.size
        self.softmax = SoftmaxLoss(setup.windows.counts, setup.size.sampled_classes)
        self._start_from_frequencies(last_norm, setup.windows.counts)

    @abstractmethod
    def hidden_states(self, rows: Sequence[Ids]) -> Tensor:
        """What the output layer reads, for the tokens of all rows in turn: (tokens, width)."""

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        hidden = self.hidden_states([window[:-1] for window in examples])
        targets = np.concatenate([window[1:] for window in examples])
        loss: Tensor = self.softmax(hidden, self.model.get_output_embeddings().weight, targets)
        return loss

    def embed(self, ids: Ids) -> Tensor:
        table = self.model.get_input_embeddings().weight
        return functional.embedding(
            on_device(ids, table.device), table, sparse=self.softmax.is_sampled
        )

    def optimizers(self) -> list[Optimizer]:
        size = self._size
        inputs, outputs = self.model.get_input_embeddings(), self.model.get_output_embeddings()
        tables: list[dict[str, Any]] = [{"params": [inputs.weight]}]
        if size.output_rate is not None:
            tables.append({"params": [outputs.weight], "lr": size.output_rate})
        body = [w for w in self.parameters() if w is not inputs.weight and w is not outputs.weight]
        adam: dict[str, Any] = {
            "betas": (0.8, 0.95),
            "eps": 1e-10,
            "weight_decay": 0,
            "fused": True,
        }
        return [
            Muon(
                [weight for weight in body if weight.ndim == 2],
                size.matrix_rate,
                size.momentum,
                size.muon_iterations,
            ),
            AdamW([weight for weight in body if weight.ndim == 1], size.vector_rate, **adam),
            RowAdagrad(tables, size.embedding_rate)
            if self.softmax.is_sampled
            else AdamW(tables, size.embedding_rate, **adam),
        ]

    @torch.no_grad()
    def _start_from_frequencies(self, last_norm: nn.LayerNorm, counts: Ids) -> None:
        """Make the untrained network predict each piece's frequency.

        The output layer has no bias. But the last norm can hold one of its outputs constant, and
        that column of the output layer then acts as one.
        """
        outputs = self.model.get_output_embeddings().weight
        outputs.zero_()
        self.model.get_input_embeddings().weight.normal_(std=self._size.embedding_deviation)
        last_norm.weight.fill_(self._size.output_gain)
        last_norm.weight[0], last_norm.bias[0] = 0, 1
        log_counts = np.log(counts + 0.5)
        outputs[:, 0] = torch.from_numpy(log_counts - np.average(log_counts, weights=counts))
