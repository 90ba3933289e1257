"""ELECTRA (Clark and others, 2020): detect the tokens that a small generator has replaced.

    loss = the generator's masked loss + weight * the discriminator's loss over every token

The two share their word embeddings. Only the discriminator is saved.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoModelForMaskedLM

from tokwb.lm.devices import on_device
from tokwb.lm.models import bert
from tokwb.lm.models.objective import Evaluated, RoleIds
from tokwb.lm.models.scratch import mean_cross_entropy
from tokwb.lm.texts import Ids, Windows


@dataclass(frozen=True, kw_only=True)
class ElectraRecipe(bert.MaskedRecipe):
    masked_share: float = 0.85  # of the predicted tokens; the generator sees the others: ELECTRA
    random_share: float = 0  # ELECTRA
    # It matters only to the embeddings, where ELECTRA's 50 would drown what the generator teaches.
    discriminator_weight: float = 1
    # The generator is shallow, as in COCO-LM (Meng and others, 2021). A narrow one would need a
    # projection of the embeddings, which would mix up the positions that it starts from.
    generator_shallower: int = 3  # times
    generator_mlp_ratio: int = 2  # ours


class Electra(bert.MaskedPretraining):
    recipe: ElectraRecipe

    def __init__(self, windows: Windows, recipe: ElectraRecipe, roles: RoleIds) -> None:
        size, settings = windows.size, bert.encoder_settings(windows, recipe, roles)
        settings["embedding_size"] = size.width
        super().__init__(AutoConfig.for_model("electra", **settings), recipe, windows, roles)
        settings["num_hidden_layers"] = max(1, size.layers // recipe.generator_shallower)
        settings["intermediate_size"] = recipe.generator_mlp_ratio * size.width
        generator = AutoModelForMaskedLM.from_config(AutoConfig.for_model("electra", **settings))
        self.generator, head = generator, generator.generator_lm_head
        self.initialize(generator.electra, recipe)
        generator.set_input_embeddings(self.model.get_input_embeddings())
        head.weight = self.output_table()
        generator.generator_predictions.LayerNorm.weight.data.fill_(recipe.output_gain)
        # Both networks start by predicting frequencies: of each piece, and of a replacement.
        self.fix_to_frequencies(head.bias)
        replaced = torch.tensor(recipe.predicted_share * recipe.masked_share)
        detector = self.model.discriminator_predictions
        detector.dense_prediction.bias.data.fill_(replaced.logit())
        for layer in (detector.dense, detector.dense_prediction):
            layer.weight.data.normal_(std=size.width**-0.5)  # from the usual 0.02, it starts slowly

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        random, device, generator = bert.step_generator(), self.model.device, self.generator
        pairs = self.pairs(examples, random, swap=False)
        masked = self.corrupted(pairs.ids, pairs.chosen, random)

        states = bert.chosen_states(self.states(generator.electra, masked, pairs), pairs)
        hidden = self.without_positions(generator.generator_predictions(states))
        targets, bias = pairs.ids.take(pairs.chosen), generator.generator_lm_head.bias
        logits, columns, ids = self.softmax.logits(hidden, self.output_table(), targets, bias)
        drawn = sample(logits)
        replacements = torch.where(drawn == columns, on_device(targets, device), ids[drawn])

        scores, is_replaced = self._detect(pairs, replacements)
        discriminator_loss = _total_loss(scores, is_replaced) / max(1, len(scores))
        weighted = self.recipe.discriminator_weight * discriminator_loss
        return mean_cross_entropy(logits, columns) + weighted

    def evaluate(self, examples: Sequence[Ids]) -> Evaluated:
        """Score the discriminator, beside a guess that knows only how often tokens are replaced.

        The chosen tokens change places, so that only their context can betray them. The generator's
        would be no fixed task, as they get harder to detect while it learns.
        """
        pairs = self.pairs(examples, random := bert.step_generator(), swap=False)
        shuffled = on_device(random.permutation(pairs.ids.take(pairs.chosen)), self.model.device)
        scores, is_replaced = self._detect(pairs, shuffled)
        constant = is_replaced.mean().logit(1e-6).expand_as(scores)
        nats, frequency_nats = (float(_total_loss(it, is_replaced)) for it in (scores, constant))
        return Evaluated(nats, frequency_nats, len(scores))

    def _detect(self, pairs: bert.Pairs, replacements: Tensor) -> tuple[Tensor, Tensor]:
        """For each token of the text, the discriminator's logit, and whether it was replaced."""
        real = on_device(pairs.ids, device := self.model.device).flatten()
        shown = real.index_copy(0, on_device(pairs.chosen, device), replacements)
        output = self.states(self.model.electra, shown.view(pairs.ids.shape), pairs)
        scores = self.model.discriminator_predictions(output.last_hidden_state).flatten().float()
        is_replaced = (shown != real).float()  # so a sample that equals the original is real
        text = on_device(np.flatnonzero(self.is_text(pairs.ids)), device)
        return scores[text], is_replaced[text]


def _total_loss(scores: Tensor, is_replaced: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(scores, is_replaced, reduction="sum")


@torch.no_grad()
def sample(logits: Tensor) -> Tensor:
    """Draw a column in each row, at temperature 1. `multinomial` would draw a number per piece."""
    cumulative = logits.softmax(-1, dtype=torch.float32).cumsum_(-1)
    total = cumulative[:, -1:]
    return torch.searchsorted(cumulative, torch.rand_like(total) * total).flatten()
