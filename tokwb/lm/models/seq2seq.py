"""Training a translator: each target token is predicted from the source and the tokens before."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from tokwb.lm.alignment import padded
from tokwb.lm.devices import on_device
from tokwb.lm.models.causal import pad_rows
from tokwb.lm.models.objective import RoleIds
from tokwb.lm.models.scratch import FromScratch, MuonRecipe
from tokwb.lm.parallel import SentencePair, SentencePairs
from tokwb.lm.seq2seq import Seq2SeqConfig, Seq2SeqForConditionalGeneration
from tokwb.lm.texts import Ids


@dataclass(frozen=True, kw_only=True)
class Seq2SeqRecipe(MuonRecipe):
    # All ours.
    learning_rate: float = 0.01
    embedding_rate: float = 0.2
    output_rate: float | None = None
    newton_schulz_steps: int = 3
    output_gain: float = 0.15
    dropout: float = 0.2
    wider: int = 2  # times the size's width, which is that of each direction of the encoder

    _LARGER: ClassVar = {"momentum": 0.95, "embedding_rate": 0.03, "output_gain": 0.03}
    BY_SIZE: ClassVar = {"small": _LARGER, "base": _LARGER}


class Seq2Seq(FromScratch):
    def __init__(self, pairs: SentencePairs, recipe: Seq2SeqRecipe, roles: RoleIds) -> None:
        config = Seq2SeqConfig(
            vocab_size=len(pairs.counts),
            hidden_size=recipe.wider * pairs.size.width,
            num_attention_heads=pairs.size.heads,
            dropout=recipe.dropout,
            eos_token_id=roles["eos"],
            pad_token_id=roles["pad"],
        )
        super().__init__(Seq2SeqForConditionalGeneration(config), recipe, pairs)
        self.model.norm.weight.data.fill_(recipe.output_gain)
        self.fix_to_frequencies(self.model.lm_head.bias)

    @staticmethod
    def initialize(body: Any, recipe: Seq2SeqRecipe) -> None:
        for layer in body.children():
            layer.reset_parameters()
        FromScratch.initialize(body, recipe)

    def targets(self, examples: Sequence[SentencePair]) -> Ids:
        return np.concatenate([pair.target for pair in examples], dtype=np.int64)

    def loss(self, examples: Sequence[SentencePair]) -> Tensor:
        model, sources = self.model, padded([pair.source for pair in examples], -1)
        # A target ends with eos, so turning it by one gives the decoder's input.
        shown, places = pad_rows([np.roll(pair.target, 1) for pair in examples])
        source = model.encode(self.embed(sources.clip(0)), on_device(sources >= 0, model.device))
        hidden = model.decode(self.embed(shown), *source)[0].flatten(0, 1)
        hidden = hidden.index_select(0, on_device(places, model.device))
        targets, bias = self.targets(examples), model.lm_head.bias
        loss: Tensor = self.softmax(hidden, self.output_table(), targets, bias)
        return loss

    def flops_per_token(self, context: int) -> float:
        """3 weights: a token passes through the encoder, or through the decoder and the table."""
        return 3.0 * sum(weight.numel() for weight in self.parameters())
