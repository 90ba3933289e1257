"""Running an encoder on texts, and aligning its pieces with words.

Words are joined by spaces and encoded as one text, as the network met them in pretraining.
A word's pieces are those whose characters overlap it, which holds for any tokenizer:

    words    un-fun     (a zero-width space)    of       the
    pieces   ▁ un -fun                          ▁of▁the
    spans    [1, 3)     empty: dropped          [3, 4)   [3, 4): shared
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from transformers.tokenization_utils_base import LARGE_INTEGER

from tokwb.errors import TokwbError
from tokwb.lm import networks
from tokwb.lm.devices import on_device
from tokwb.lm.models.table import pretrained_as, resolve
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress

Integers = NDArray[np.int64]

TOKENS_PER_BATCH = 2048
USUAL_WINDOW = 512
"""Where neither a network nor its tokenizer sets a limit."""
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""Those that have no spaces between words, for a character class."""
_TEXTS_PER_CALL = 1000


def load_encoder(spec: StrPath, auto_class: str, **settings: Any) -> tuple[networks.Network, Any]:
    """Load a network under one of transformers' Auto classes, and its `AutoTokenizer`.

    That, unlike a `Tokenizer`, knows which markers go around a text or a pair.
    """
    network = networks.load_network(spec, getattr(transformers, auto_class), **settings)
    config = network.model.config
    if getattr(config, "is_encoder_decoder", False):
        raise TokwbError(f"{network.name} is an encoder with a decoder; choose one such as BERT")
    with networks.transformers_errors(f"cannot load the tokenizer of {network.name}"):
        return network, networks.open_tokenizer(network.folder, config=config)


def with_new_weights(model: Any, seed: int, **settings: Any) -> Any:
    """Build the network as it was before pretraining, with `settings` in its config."""
    config = copy.deepcopy(model.config)
    config.update(settings)
    torch.manual_seed(seed)
    untrained = type(model)(config)
    if entry := pretrained_as(config):
        resolve(entry.objective).initialize(untrained.base_model, resolve(entry.recipe)())
    return untrained.to(model.device)


@dataclass(frozen=True, slots=True)
class Pieces:
    """One input of a network. Its *body* is the pieces of its last text, from `start` on."""

    ids: Integers
    types: Integers
    """0 in the first text of a pair, and in the second whatever the tokenizer gives it."""
    start: int
    offsets: Integers
    """For each piece of the body, its first character and the one after its last."""

    def __len__(self) -> int:
        return len(self.ids)

    def spans(self, characters: Integers) -> Integers:
        """For each range of characters, the range of positions in `ids` that overlap it."""
        first = np.searchsorted(self.offsets[:, 1], characters[:, 0], side="right")
        end = np.searchsorted(self.offsets[:, 0], characters[:, 1], side="left")
        return np.stack([first, np.maximum(first, end)], axis=1, dtype=np.int64) + self.start

    def windows(self, size: int, overlap: int = 0) -> list["Pieces"]:
        """Cut the body so that each input has at most `size` pieces. Each keeps all the rest."""
        length = len(self.offsets)
        if len(self) <= size:
            return [self]
        room = size - (len(self) - length)
        if room < 1:
            raise TokwbError(f"a window of {size} pieces leaves no room for text; raise `window=`")
        overlap = min(overlap, room // 2)
        starts = range(0, length - overlap, room - overlap)
        return [self._part(first, min(first + room, length)) for first in starts]

    def _part(self, first: int, end: int) -> "Pieces":
        start, after = self.start, self.start + len(self.offsets)
        kept = np.r_[:start, start + first : start + end, after : len(self)]
        return Pieces(self.ids[kept], self.types[kept], start, self.offsets[first:end])


def encode_texts(tokenizer: Any, texts: Sequence[tuple[str, ...]], **options: Any) -> list[Pieces]:
    """Encode texts or pairs with the network's markers. `[SEP]` in a text stays text."""
    encoded = []
    for first in range(0, len(texts), _TEXTS_PER_CALL):
        columns = map(list, zip(*texts[first : first + _TEXTS_PER_CALL], strict=True))
        batch = tokenizer(*columns, split_special_tokens=True, verbose=False, **options)
        if batch.encodings is None:
            raise TokwbError("this network's tokenizer cannot say where its pieces lie in a text")
        for encoding in batch.encodings:
            body = [i for i, text in enumerate(encoding.sequence_ids) if text == len(texts[0]) - 1]
            offsets = np.array(encoding.offsets, np.int64).reshape(-1, 2)[body]
            ids, types = (np.array(row, np.int64) for row in (encoding.ids, encoding.type_ids))
            encoded.append(Pieces(ids, types, body[0] if body else len(ids), offsets))
    return encoded


def word_characters(words: Sequence[str]) -> Integers:
    """Where each word starts and ends in `" ".join(words)`."""
    lengths = np.array([len(word) for word in words], np.int64)
    ends = np.cumsum(lengths + 1) - 1
    return np.stack([ends - lengths, ends], axis=1)


def align_words(
    tokenizer: Any, sentences: Sequence[Sequence[str]]
) -> list[tuple[Pieces, Integers]]:
    """Encode each sentence, and give the range of pieces of each of its words."""
    encoded = encode_texts(tokenizer, [(" ".join(words),) for words in sentences])
    return [
        (pieces, pieces.spans(word_characters(words)))
        for pieces, words in zip(encoded, sentences, strict=True)
    ]


def count_dropped(spans: Integers) -> int:
    """Count the words that have no piece."""
    return int((spans[:, 0] == spans[:, 1]).sum())


def count_shared(spans: Integers) -> int:
    """Count the words whose first piece also covers part of an earlier word."""
    kept = spans[spans[:, 0] < spans[:, 1]]
    return int((kept[1:, 0] < kept[:-1, 1]).sum())


def membership(spans: Integers, length: int) -> torch.Tensor:
    """A words x pieces matrix, with 1 where the piece belongs to the word."""
    position = np.arange(length)
    return torch.from_numpy((spans[:, :1] <= position) & (position < spans[:, 1:])).float()


def window_of(model: Any, tokenizer: Any) -> int:
    """The most pieces that the network takes at once."""
    limits = [networks.most_positions(model), tokenizer.model_max_length]
    return int(min((n for n in limits if n and 0 < n < LARGE_INTEGER), default=USUAL_WINDOW))


def batches_by_length(lengths: Sequence[int], tokens: int) -> Iterator[list[int]]:
    """Group indices into batches of about `tokens`, longest first, so that little is padding."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    done = 0
    while done < len(order):
        rows = max(1, tokens // max(1, lengths[order[done]]))
        yield order[done : done + rows]
        done += rows


def padded(rows: Sequence[NDArray[Any]], value: int = 0) -> Integers:
    """Pad rows of ids on the right, into one rectangle of at least one column."""
    rectangle = np.full((len(rows), max(1, *map(len, rows))), value, np.int64)
    for number, row in enumerate(rows):
        rectangle[number, : len(row)] = row
    return rectangle


def network_inputs(model: Any, batch: Sequence[Pieces]) -> dict[str, torch.Tensor]:
    """Pad a batch on the right, as keyword arguments for `model`."""
    padding = getattr(model.config, "pad_token_id", None) or 0
    inputs = {
        "input_ids": padded([pieces.ids for pieces in batch], padding),
        "attention_mask": padded([np.ones_like(pieces.ids) for pieces in batch]),
    }
    if getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = padded([pieces.types for pieces in batch])
    return {name: on_device(array, model.device) for name, array in inputs.items()}


def run_in_batches(
    model: Any, inputs: Sequence[Pieces], progress: Progress, stage: str, **options: bool
) -> Iterator[tuple[int, Any, int]]:
    """Run the network once on each input. Yields its index, its batch's output, and its row."""
    model.eval()
    done, total = 0, sum(map(len, inputs))
    for indices in batches_by_length(list(map(len, inputs)), TOKENS_PER_BATCH):
        batch = [inputs[index] for index in indices]
        with torch.inference_mode():
            output = model(**network_inputs(model, batch), **options)
        for row, index in enumerate(indices):
            yield index, output, row
        done += sum(map(len, batch))
        progress(stage, done, total)
