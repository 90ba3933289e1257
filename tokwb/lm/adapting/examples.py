"""The text that new rows are learned from: what is held out, and the batches of each stage."""

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import RandomState
from torch import Tensor

from tokwb.corpus.budget import TextSample
from tokwb.errors import TokwbError
from tokwb.lm.alignment import batches_by_length
from tokwb.lm.models.sizes import shown_bytes
from tokwb.lm.texts import Ids

_LEAST_BYTES = 2000
_HELDOUT_PASSAGES, _HELDOUT_CHARACTERS, _HELDOUT_BYTES = 200, 300, 12_000
_MOST_HELDOUT_SHARE = 0.1
_BATCH_TOKENS = 512
_SNIPPET_TOKENS, _BATCH_SNIPPETS = 12, 20
_SUCCESSORS = 64


def passages(text: str, characters: int) -> list[str]:
    """Cut a text into parts of at most so many characters, before white space if there is any."""
    return re.findall(rf"(?s).{{1,{characters}}}(?=\s|\Z)|.{{{characters}}}", text)


def hold_out(sample: TextSample) -> tuple[list[str], list[str]]:
    """The documents to learn from, and a passage from the middle of each of some others.

    A document's hash decides, so that its copies are held out with it. One that is much of the
    text counts as several.
    """
    longest = max(_HELDOUT_CHARACTERS, sample.size // _HELDOUT_PASSAGES)
    documents = [part for _, document in sample for part in passages(document, longest)]
    distinct = sorted(dict.fromkeys(documents), key=lambda text: zlib.crc32(text.encode()))
    if sample.size < _LEAST_BYTES or len(distinct) < 2:
        raise TokwbError(
            f"{shown_bytes(sample.size)} of text, of which {len(distinct):,} documents differ, is "
            "too little to learn from and to hold some out; give megabytes"
        )
    heldout, size = {}, 0
    for document in distinct[: max(1, int(_MOST_HELDOUT_SHARE * len(distinct)))]:
        if size < _HELDOUT_BYTES:
            parts = passages(document, _HELDOUT_CHARACTERS)
            heldout[document] = parts[(len(parts) - 1) // 2]
            size += len(heldout[document].encode())
    return [document for document in documents if document not in heldout], list(heldout.values())


def batches(items: Sequence[Any], lengths: Ids, tokens: int, random: RandomState) -> list[Any]:
    """Shuffled batches of items that make `tokens` in all. If need be they are repeated."""
    passes = range(tokens // lengths.sum() + 1)
    order = np.concatenate([random.permutation(len(lengths)) for _ in passes])
    order = order[: np.searchsorted(lengths[order].cumsum(), tokens) + 1]
    random.shuffle(groups := list(batches_by_length(lengths[order], _BATCH_TOKENS)))
    return [[items[index] for index in order[group]] for group in groups]


def windows(documents: Iterable[Ids], size: int) -> list[Ids]:
    """Cut each document's ids, which start with a bos, into windows that each start with it."""
    return [
        np.append(ids[0], ids[start : start + size])
        for ids in documents
        for start in range(1, len(ids), size)
    ]


def snippets(ids: Ids, first_new: int, tokens: int, random: RandomState) -> list[list[Ids]]:
    """Batches of short windows around new pieces, each after the bos that `ids` start with.

    A piece is drawn by the root of its count, so that rare ones get their turn.
    """
    places = np.flatnonzero(ids >= first_new)
    odds = np.bincount(ids)[ids[places]] ** -0.5
    shape = (tokens // (_SNIPPET_TOKENS * _BATCH_SNIPPETS) + 1, _BATCH_SNIPPETS)
    starts = (random.choice(places, shape, p=odds / odds.sum()) - _SNIPPET_TOKENS // 2).clip(1)
    return [[np.append(ids[0], ids[at : at + _SNIPPET_TOKENS]) for at in row] for row in starts]


def draw(rows: list[Ids], first_new: int, tokens: int, random: RandomState) -> Ids:
    """The indices of rows that make about `tokens`. A new piece is drawn as in `snippets`."""
    counts = np.bincount(np.concatenate(rows))
    # No row may have a new piece left, if the cuts between them went through all.
    odds = np.array([np.sum(counts[ids[ids >= first_new]] ** -0.5) + 1e-9 for ids in rows])
    mean_length = np.average(list(map(len, rows)), weights=odds)
    return random.choice(len(rows), int(tokens / mean_length) + 1, p=odds / odds.sum())


class Bigrams:
    """Which ids follow which in a text. A pair (a, b) is kept as a * size + b, and all are sorted.

    Counting reads megabytes in the time that the network takes for a line.
    """

    def __init__(self, documents: Iterable[Ids], size: int) -> None:
        pairs = np.concatenate([ids[:-1] * size + ids[1:] for ids in documents])
        self._pairs, self._size = torch.from_numpy(np.sort(pairs)), size

    def log_probabilities(self, ids: Tensor, successors: Tensor) -> Tensor:
        """log P(successor | id), for pairs that the text has."""
        pair_count = self._range(ids * self._size + successors, 1)[1]
        return (pair_count / self._range(ids * self._size, self._size)[1]).log()

    def draw(self, ids: Tensor) -> Tensor:
        """For each id, a row of its successors in the text, drawn at even steps."""
        first, count = self._range(ids * self._size, self._size)
        shares = (torch.arange(_SUCCESSORS) + torch.rand(len(ids), 1).double()) / _SUCCESSORS
        return self._pairs[first[:, None] + (shares * count[:, None]).long()] % self._size

    def _range(self, lowest: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The first index and the number of the pairs from `lowest` to below `lowest + width`."""
        first = torch.searchsorted(self._pairs, lowest)
        return first, torch.searchsorted(self._pairs, lowest + width) - first
