"""LSTM: the recurrent baseline, with about as many weights as the Transformer of its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from tokwb.lm.devices import on_device
from tokwb.lm.lstm import LstmConfig, LstmForCausalLM
from tokwb.lm.models.causal import NextToken, causal_settings, pad_rows
from tokwb.lm.models.objective import RoleIds
from tokwb.lm.models.scratch import MuonRecipe
from tokwb.lm.texts import Ids, Windows


@dataclass(frozen=True, kw_only=True)
class LstmRecipe(MuonRecipe):
    blocks_per_layer: int = 3  # one LSTM layer stands for this many of the Transformer's: ours


class Lstm(NextToken):
    def __init__(self, windows: Windows, recipe: LstmRecipe, roles: RoleIds) -> None:
        layers = -(-windows.size.layers // recipe.blocks_per_layer)
        config = LstmConfig(num_hidden_layers=layers, **causal_settings(windows, recipe, roles))
        model = LstmForCausalLM(config)
        super().__init__(model, recipe, windows, model.model.norm)

    @staticmethod
    def initialize(body: Any, recipe: LstmRecipe) -> None:
        body.lstm.reset_parameters()
        nn.init.normal_(body.embed_tokens.weight, std=recipe.embedding_std)

    def hidden_states(self, rows: Sequence[Ids]) -> Tensor:
        rectangle, tokens = pad_rows(rows)
        hidden: Tensor = self.model.model.read(self.embed(rectangle)).flatten(0, 1)
        return hidden.index_select(0, on_device(tokens, hidden.device))
