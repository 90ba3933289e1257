"""The loss of an output layer, over every piece or over a sample of them."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tokwb.lm.devices import on_device
from tokwb.lm.texts import Ids


class SoftmaxLoss(nn.Module):
    """Cross-entropy. With `samples`, the softmax's sum is estimated from about that many pieces.

    On a CPU the output layer is nearly all of a small network's cost. So each step keeps piece j
    with probability p_j = min(1, samples * q_j), where q follows the counts to the power 0.75, and

        loss = -z_t + log(exp z_t + sum over the kept j != t of exp(z_j) / p_j)

    for logits z and the target t. The sum is unbiased, and only the rows used get a gradient.
    """

    def __init__(self, counts: Ids, samples: int | None) -> None:
        super().__init__()
        self.is_sampled = samples is not None
        weights = (counts + 1.0) ** 0.75
        is_worthwhile = samples is not None and len(counts) > 2 * samples
        scale = (samples or 0) / weights.sum() if is_worthwhile else 1
        self._keep = np.minimum(1, scale * weights).astype(np.float32)

    def forward(self, hidden: Tensor, table: Tensor, targets: Ids) -> Tensor:
        """The mean loss of `hidden` (tokens, width) under the output layer `table`."""
        device = hidden.device
        if not self.is_sampled:
            return _full_loss(hidden, table, on_device(targets, device)) / max(1, len(targets))
        # Column 0 is a spare, for the targets that were not drawn.
        drawn = np.flatnonzero(torch.rand(len(self._keep)).numpy() < self._keep)
        column_of = np.zeros(len(self._keep), np.int64)
        column_of[drawn] = np.arange(1, len(drawn) + 1)
        offsets = np.append(np.float32(-np.inf), -np.log(self._keep[drawn]))
        used = on_device(np.concatenate([[0], drawn, targets]), device)
        rows = functional.embedding(used, table, sparse=True)
        drawn_rows, target_rows = rows.split([len(offsets), len(targets)])
        logits = functional.linear(hidden, drawn_rows, on_device(offsets, device)).float()
        columns = on_device(column_of[targets], device)
        logits.scatter_(1, columns[:, None], (hidden * target_rows).sum(1, keepdim=True))
        return functional.cross_entropy(logits, columns, reduction="sum") / max(1, len(targets))


def _full_loss(hidden: Tensor, table: Tensor, targets: Tensor) -> Tensor:
    # A GPU multiplies several times faster where the rows are a multiple of 64.
    spare = -len(table) % 64
    offsets = functional.pad(table.new_zeros(len(table)), (0, spare), value=-torch.inf)
    logits = functional.linear(hidden, functional.pad(table, (0, 0, 0, spare)), offsets)
    # Autocast would copy the logits, the largest array of a step, to float32.
    with torch.autocast(hidden.device.type, enabled=False):
        return functional.cross_entropy(logits, targets, reduction="none").float().sum()
