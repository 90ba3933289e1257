"""Next-token prediction: the output layer and loss that GPT, LSTM and ELMo share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokwb.lm.alignment import padded
from tokwb.lm.models.objective import RoleIds
from tokwb.lm.models.scratch import FromScratch, MuonRecipe
from tokwb.lm.texts import Ids, Windows


class NextToken(FromScratch):
    """A new network that learns to predict each token from those before it."""

    def __init__(self, model: Any, recipe: MuonRecipe, windows: Windows, last_norm: Any) -> None:
        with torch.no_grad():
            model.get_output_embeddings().weight.zero_()
            super().__init__(model, recipe, windows)
            # The untrained network predicts each piece's frequency. The output layer has no bias,
            # but the last norm can hold one of its outputs constant, and that column acts as one.
            last_norm.weight.fill_(recipe.output_gain)
            last_norm.weight[0], last_norm.bias[0] = 0, 1
            centred = self.log_frequencies - np.average(
                self.log_frequencies, weights=windows.counts
            )
            self.output_table()[:, 0] = torch.from_numpy(centred)

    @abstractmethod
    def hidden_states(self, rows: Sequence[Ids]) -> Tensor:
        """What the output layer reads, for the tokens of all rows in turn: (tokens, width)."""

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        hidden = self.hidden_states([window[:-1] for window in examples])
        loss: Tensor = self.softmax(hidden, self.output_table(), self.targets(examples))
        return loss


def causal_settings(windows: Windows, recipe: MuonRecipe, roles: RoleIds) -> dict[str, Any]:
    """The part of a config that does not depend on the architecture."""
    return {
        "vocab_size": windows.vocab_size,
        "hidden_size": windows.size.width,
        "max_position_embeddings": windows.context,
        "tie_word_embeddings": recipe.output_rate is None,
        # One token stands between documents, so it both starts and ends them.
        "bos_token_id": roles["bos"],
        "eos_token_id": roles["bos"],
    }


def pad_rows(rows: Sequence[Ids]) -> tuple[Ids, Ids]:
    """The rows as one rectangle, and where their own tokens are when it is flattened.

    The padding comes last, where a causal network cannot see it, so it needs no mask.
    """
    return padded(rows), np.flatnonzero(padded([np.ones_like(row) for row in rows]))
