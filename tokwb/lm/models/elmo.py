"""Pretraining ELMo: each token is predicted from those before it, and from those after it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from tokwb.lm.devices import on_device
from tokwb.lm.encoders.elmo import ElmoConfig, ElmoForPreTraining
from tokwb.lm.models.causal import NextToken, pad_rows
from tokwb.lm.models.objective import RoleIds
from tokwb.lm.models.scratch import MuonRecipe
from tokwb.lm.texts import Ids, Windows


@dataclass(frozen=True, kw_only=True)
class ElmoRecipe(MuonRecipe):
    layers: int = 2  # in each direction: the paper's
    blocks_per_width: int = 3  # the cells grow by one width for this many of a size's layers: ours
    # Tied, the embeddings also learn from being predicted, which makes better features: ours.
    output_rate: float | None = None
    embedding_rate: float = 0.2
    output_gain: float = 0.2
    newton_schulz_steps: int = 3


class Elmo(NextToken):
    def __init__(self, windows: Windows, recipe: ElmoRecipe, roles: RoleIds) -> None:
        size = windows.size
        config = ElmoConfig(
            vocab_size=windows.vocab_size,
            hidden_size=2 * size.width,
            cells=size.width * max(1, size.layers // recipe.blocks_per_width),
            num_hidden_layers=recipe.layers,
            pad_token_id=roles["pad"],
        )
        model = ElmoForPreTraining(config)
        super().__init__(model, recipe, windows, model.norm)

    def hidden_states(self, rows: Sequence[Ids]) -> Tensor:
        """The forward states that have a next token, then the backward ones with a previous."""
        rectangle, tokens = pad_rows(rows)
        lengths, device = np.array([len(row) for row in rows]), self.model.device
        top = self.model.elmo.read(self.embed(rectangle), on_device(lengths, device))[-1]
        ends = np.cumsum(lengths)
        # With each token's two states as two rows, the forward one is 2 i and the backward 2 i + 1.
        used = np.append(2 * np.delete(tokens, ends - 1), 2 * np.delete(tokens, ends - lengths) + 1)
        states = top.view(-1, top.shape[-1] // 2).index_select(0, on_device(used, device))
        normed: Tensor = self.model.norm(states)
        return normed

    def targets(self, examples: Sequence[Ids]) -> Ids:
        return np.concatenate([row[1:] for row in examples] + [row[:-1] for row in examples])

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        hidden = self.hidden_states(examples)
        loss: Tensor = self.softmax(hidden, self.output_table(), self.targets(examples))
        return loss

    def flops_per_token(self, context: int) -> float:
        """The output layer runs once for each direction."""
        return float(super().flops_per_token(context) + 6 * self.model.lm_head.weight.numel())
