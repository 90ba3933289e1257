"""BERT (Devlin and others, 2019): masked language modelling and next-sentence prediction.

`MaskedPretraining` is the part that ELECTRA shares.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import regex
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoModelForPreTraining

from tokwb.lm.alignment import UNSPACED_SCRIPTS, padded
from tokwb.lm.devices import on_device
from tokwb.lm.models.objective import Evaluated, RoleIds
from tokwb.lm.models.scratch import FromScratch, MuonRecipe, mean_cross_entropy
from tokwb.lm.texts import Ids, Windows
from tokwb.vocabulary import Kind, Vocabulary


@dataclass(frozen=True, kw_only=True)
class MaskedRecipe(MuonRecipe):
    # The optimisers: ours.
    learning_rate: float = 0.0055
    vector_rate: float = 0.001
    embedding_rate: float = 0.1
    output_rate: float | None = None  # BERT
    momentum: float = 0.95
    newton_schulz_steps: int = 4
    weight_decay: float = 0.02
    more_samples: float = 3.5  # for the same cost, as few of the tokens are predicted
    # The network and its task. BERT predicts 15% of the tokens, and shows a fifth of those
    # unmasked. A short run needs more to learn from (Wettig and others, 2023).
    mlp_ratio: int = 4  # BERT
    predicted_share: float = 0.3  # of the tokens
    masked_share: float = 0.9  # of the predicted tokens
    random_share: float = 0.05  # of the predicted tokens, shown as a random one
    whole_words: bool = False
    task_dropout: float = 0.15  # for fine-tuning: ours. One pass of pretraining needs none.
    # Initialisation: ours.
    embedding_std: float = 0.02
    position_amplitude: float = 0.25
    attention_gain: float = 1.0
    matrix_std: float = 0.04
    output_gain: float = 0.45

    _LARGER: ClassVar = {"embedding_rate": 0.005, "output_gain": 0.3}
    BY_SIZE: ClassVar = {"small": _LARGER, "base": _LARGER | {"learning_rate": 0.003}}


MARKERS = 3
"""`[CLS] first [SEP] second [SEP]`."""
_CONTINUES_WORD = regex.compile(rf"[[\w\ufffd]--[{UNSPACED_SCRIPTS}]]", regex.V1)
"""Where a script has no spaces, each piece counts as a word, as in Chinese BERT."""


class Pairs(NamedTuple):
    """A batch. `ids` and `types` are rows x pieces; `chosen` are places in `ids` flattened."""

    ids: Ids
    types: Ids
    chosen: Ids
    is_swapped: NDArray[np.bool_]
    """For each row, whether its second text is from elsewhere."""


class MaskedPretraining(FromScratch):
    """An objective that masks some tokens of each window, and predicts them from both sides."""

    recipe: MaskedRecipe

    def __init__(self, config: Any, recipe: MaskedRecipe, windows: Windows, roles: RoleIds) -> None:
        super().__init__(AutoModelForPreTraining.from_config(config), recipe, windows)
        self.roles = roles
        self._edges = word_edges(windows.tokenizer.vocabulary, windows.vocab_size)
        self._ordinary = np.setdiff1d(np.arange(windows.vocab_size), list(roles.values()))
        self._room = config.max_position_embeddings - MARKERS
        self.model.config.hidden_dropout_prob = recipe.task_dropout

    @staticmethod
    def initialize(body: Any, recipe: MaskedRecipe) -> None:
        for name, weight in body.encoder.named_parameters():
            if weight.ndim == 2 and "query" not in name and "key" not in name:
                weight.data.normal_(std=recipe.matrix_std)
        FromScratch.initialize(body, recipe)
        start_with_neighbours(body, recipe)

    def without_positions(self, x: Tensor) -> Tensor:
        """Zero the positions' own dimensions, so that no gradient moves a word into them."""
        reserved = 2 * _waves(self.model.config)
        return functional.pad(x[..., reserved:], (reserved, 0))

    def pairs(self, windows: Sequence[Ids], random: np.random.Generator, swap: bool) -> Pairs:
        """Cut each window in two at a word. With `swap`, half exchange their second texts."""
        texts = [
            part
            for window in windows
            for part in np.array_split(window[1:], max(1, -(-len(window[1:]) // self._room)))
        ]
        cuts = [
            random.choice(np.flatnonzero(self._starts(text))[1:].tolist() or [0]) for text in texts
        ]
        source = np.arange(len(texts))
        if swap:
            swapping = random.permutation(source)[: len(texts) // 2]
            # Neighbours by length exchange, so that a pair's length does not give the answer away.
            swapping = np.array(sorted(swapping, key=lambda row: len(texts[row]) - cuts[row]), int)
            swapping = swapping[: len(swapping) // 2 * 2].reshape(-1, 2)
            source[swapping] = swapping[:, ::-1]
        cls, sep = [self.roles["cls"]], [self.roles["sep"]]
        rows, types = [], []
        for text, cut, other in zip(texts, cuts, source, strict=True):
            second = texts[other][cuts[other] :][: self._room - cut]
            rows.append(np.concatenate([cls, text[:cut], sep, second, sep]))
            types.append(np.repeat([0, 1], [cut + 2, len(second) + 1]))
        ids = padded(rows, self.roles["pad"])
        chosen = self._choose(ids.reshape(-1), random)
        return Pairs(ids, padded(types), chosen, source != np.arange(len(texts)))

    def corrupted(self, ids: Ids, chosen: Ids, random: np.random.Generator) -> Ids:
        """Replace most of the chosen tokens with the mask and some at random. The rest stay."""
        shown, draws = ids.copy(), random.random(len(chosen))
        is_random = draws >= 1 - self.recipe.random_share
        shown.flat[chosen[draws < self.recipe.masked_share]] = self.roles["mask"]
        shown.flat[chosen[is_random]] = random.choice(self._ordinary, is_random.sum())
        return shown

    def states(self, body: Any, shown: Ids | Tensor, pairs: Pairs) -> Any:
        """Run a network on the ids that it is `shown`. transformers uses a 4-D mask as it is."""
        is_token = (pairs.ids != self.roles["pad"])[:, None, None, :]
        return body(
            inputs_embeds=self.without_positions(self.embed(shown)),
            attention_mask=on_device(is_token, body.device),
            token_type_ids=on_device(pairs.types, body.device),
        )

    def _starts(self, ids: Ids) -> NDArray[np.bool_]:
        starts: NDArray[np.bool_] = self._edges[0, ids] | np.append(True, self._edges[1, ids])[:-1]
        return starts

    def _choose(self, ids: Ids, random: np.random.Generator) -> Ids:
        """Draw the tokens to predict, singly or word by word. Markers are never among them."""
        unit = np.cumsum(self._starts(ids)) - 1 if self.recipe.whole_words else np.arange(len(ids))
        is_drawn = random.random(len(ids))[unit] < self.recipe.predicted_share
        return np.flatnonzero(is_drawn & self.is_text(ids))

    def is_text(self, ids: Ids) -> NDArray[np.bool_]:
        return ~np.isin(ids, [self.roles[role] for role in ("cls", "sep", "pad")])

    def flops_per_token(self, context: int) -> float:
        """6 weights + 12 layers * width * context, with the output layer on predicted tokens."""
        body = sum(w.numel() for name, w in self.named_parameters() if ".embeddings." not in name)
        output = self.model.get_input_embeddings().weight.numel()
        layers = sum(name.endswith("query.weight") for name, _ in self.named_parameters())
        attention = 2 * layers * self.model.config.hidden_size * context
        return float(6 * (body + self.recipe.predicted_share * output + attention))


class Bert(MaskedPretraining):
    def __init__(self, windows: Windows, recipe: MaskedRecipe, roles: RoleIds) -> None:
        config = AutoConfig.for_model("bert", **encoder_settings(windows, recipe, roles))
        super().__init__(config, recipe, windows, roles)
        head = self.model.cls.predictions
        head.transform.LayerNorm.weight.data.fill_(recipe.output_gain)
        self.fix_to_frequencies(head.bias)

    def loss(self, examples: Sequence[Ids]) -> Tensor:
        random = step_generator()
        pairs = self.pairs(examples, random, swap=True)
        masked_loss, pooled = self._predict(self.corrupted(pairs.ids, pairs.chosen, random), pairs)
        is_swapped = on_device(pairs.is_swapped, pooled.device).long()
        return masked_loss + mean_cross_entropy(self.model.cls.seq_relationship(pooled), is_swapped)

    def evaluate(self, examples: Sequence[Ids]) -> Evaluated:
        """Predict every token once, from behind a mask, with a seventh of them masked at a time."""
        random, nats = step_generator(), 0.0
        pairs = self.pairs(examples, random, swap=False)
        places = random.permutation(np.flatnonzero(self.is_text(pairs.ids)))
        for chosen in np.array_split(places, 7):
            shown = pairs.ids.copy()
            shown.flat[chosen] = self.roles["mask"]
            nats += len(chosen) * float(self._predict(shown, pairs._replace(chosen=chosen))[0])
        return Evaluated(nats, -self.log_frequencies[pairs.ids.take(places)].sum(), len(places))

    def _predict(self, shown: Ids, pairs: Pairs) -> tuple[Tensor, Tensor]:
        """The loss on the chosen tokens, and the pooled state of each row."""
        output, head = self.states(self.model.bert, shown, pairs), self.model.cls.predictions
        hidden = self.without_positions(head.transform(chosen_states(output, pairs)))
        loss = self.softmax(hidden, self.output_table(), pairs.ids.take(pairs.chosen), head.bias)
        return loss, output.pooler_output


def chosen_states(output: Any, pairs: Pairs) -> Tensor:
    """The output layer is a small network's largest, so it runs on the chosen tokens alone."""
    states: Tensor = output.last_hidden_state.flatten(0, 1)
    return states.index_select(0, on_device(pairs.chosen, states.device))


def encoder_settings(windows: Windows, recipe: MaskedRecipe, roles: RoleIds) -> dict[str, Any]:
    """The config of a network of the run's size."""
    size = windows.size
    return {
        "vocab_size": windows.vocab_size,
        "hidden_size": size.width,
        "intermediate_size": recipe.mlp_ratio * size.width,
        "num_hidden_layers": size.layers,
        "num_attention_heads": size.heads,
        # Positions are learned, so there is no use in any that training hardly reaches.
        "max_position_embeddings": min(windows.longest, 2 * windows.context) + MARKERS,
        "pad_token_id": roles["pad"],
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }


def word_edges(vocabulary: Vocabulary, size: int) -> NDArray[np.bool_]:
    """For each id, whether a word must start with it, and whether one must start after it."""
    edges = np.ones((2, size), bool)
    for id_, (piece, kind) in enumerate(zip(vocabulary.pieces, vocabulary.kinds, strict=True)):
        if kind in (Kind.TEXT, Kind.BYTE) and (text := piece.decode(errors="replace")):
            edges[0, id_] = not _CONTINUES_WORD.match(text[0])
            edges[1, id_] = text[-1] != " " and not _CONTINUES_WORD.match(text[-1])
    return edges


def step_generator() -> np.random.Generator:
    """A generator that follows torch's, which the loop seeds for each step."""
    return np.random.default_rng(int(torch.randint(2**62, ())))


def _waves(config: Any) -> int:
    """How many pairs of dimensions belong to positions: half of one head's width."""
    return max(1, int(config.hidden_size // config.num_attention_heads // 4))


@torch.no_grad()
def start_with_neighbours(body: Any, recipe: MaskedRecipe) -> None:
    """Have each head start by attending to a neighbour: +1, -1, +2, -2 and so on.

    From random weights, a short run ends before attention has found the order of the tokens, and
    learns only their frequencies. So the first dimensions hold only position p, as pairs
    (sin wp, cos wp). A key copies them, and a query turns them by w * offset. Their product,

        sum over w of cos w (query's position + offset - key's position),

    has a sharp peak at the offset. In the last of several layers, half of the heads are left to
    attend everywhere. So [CLS], which is all that a classifier reads, starts as a mean of the text.
    """
    tables, layers = body.embeddings, body.encoder.layer
    heads, waves = body.config.num_attention_heads, _waves(body.config)
    # Evenly spaced frequencies would peak again, every 4 * waves positions.
    frequencies = torch.pi * ((torch.arange(waves) + 0.5) / waves) ** 1.3
    positions, own = tables.position_embeddings.weight.zero_(), slice(2 * waves)
    angles = torch.outer(torch.arange(len(positions)), frequencies)
    pairs = torch.stack([angles.sin(), angles.cos()], dim=-1)
    positions[:, own] = recipe.position_amplitude * pairs.flatten(1)
    tables.word_embeddings.weight[:, own] = 0
    tables.token_type_embeddings.weight.zero_()
    for number, layer in enumerate(layers):
        attention = layer.attention.self
        keys, queries = (
            it.weight.unflatten(0, (heads, -1)) for it in (attention.key, attention.query)
        )
        for head in range(heads // 2 if 0 < number == len(layers) - 1 else heads):
            turns = (head // 2 + 1) * (-1) ** head * frequencies
            turned = torch.stack([turns.cos(), turns.sin(), -turns.sin(), turns.cos()], dim=-1)
            keys[head, own, own] += recipe.attention_gain * torch.eye(2 * waves)
            queries[head, own, own] += recipe.attention_gain * torch.block_diag(
                *turned.view(-1, 2, 2)
            )
