"""Documents as blocks of ids, and sampling them from the arrays that `encode` wrote."""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokwb.corpus.budget import file_phase, spread_order, stretch_bytes
from tokwb.errors import TokwbError
from tokwb.formats.arrays import StoredArray, id_type, read_record
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

Ids = NDArray[np.int64]

_BLOCK_TOKENS = 2**18
_UNCUT_TOKENS = 2**10
"""A longer document in an array may be sampled in parts."""


class IdBlock(NamedTuple):
    """Some documents. The ids of document `i` are `ids[offsets[i]:offsets[i + 1]]`."""

    ids: NDArray[Any]
    offsets: Ids
    sizes: Ids
    """The bytes of each document, with one for its line end."""

    def without_first(self, id_: int) -> "IdBlock":
        """Take this token off the documents that start with it."""
        starts = np.unique(self.offsets)[:-1]
        cut = starts[self.ids[starts] == id_]
        offsets = self.offsets - np.searchsorted(cut, self.offsets)
        return IdBlock(np.delete(self.ids, cut), offsets, self.sizes)


def piece_sizes(tokenizer: Tokenizer) -> Ids:
    """The bytes of text that each id stands for; one for a special or unknown token."""
    pieces = zip(tokenizer.vocabulary.pieces, tokenizer.vocabulary.kinds, strict=True)
    return np.array([len(piece) if kind is Kind.TEXT else 1 for piece, kind in pieces], np.int64)


class _StoredIds:
    """An array with its offsets. They are mapped for each use, as there may be thousands."""

    def __init__(self, path: str, tokenizer: Tokenizer, piece_sizes: Ids) -> None:
        self._path, self._tokenizer, self._piece_sizes = path, tokenizer, piece_sizes
        self._misfit = TokwbError(
            f"{path} does not fit its offsets or {tokenizer.name}; write it again with "
            "tokwb encode and that tokenizer"
        )
        if not (array := self._array()).fits_index:
            raise self._misfit
        self.tokens = len(array.ids)
        eod = tokenizer.special_tokens.get(str(read_record(path).get("eod")))
        self._marks = [id_ for id_ in (tokenizer.bos_id, tokenizer.eos_id, eod) if id_ is not None]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """The two places, each moved on to the start of a document if that is near."""
        places = np.minimum([start, end], self.tokens)
        starts = np.array(list(map(self._array().next_start, places.tolist())))
        start, end = np.where(starts - places <= _UNCUT_TOKENS, starts, places).tolist()
        return start, end

    def blocks(self, start: int, end: int) -> Iterator[IdBlock]:
        """Documents without the marks that `encode` may put around them; training adds its own."""
        array, tokenizer = self._array(), self._tokenizer
        while start < end:
            offsets = array.offsets(start, min(end, array.next_start(start + _BLOCK_TOKENS)))
            ids = np.array(array.ids[start : offsets[-1]], np.int64)
            is_unknown = (ids < 0) | (ids >= tokenizer.vocab_size)
            if not len(ids) or np.any(np.diff(offsets) < 0) or np.any(is_unknown):
                raise self._misfit
            offsets, start = np.unique(offsets - start), int(offsets[-1])
            is_text = np.ones(len(ids), bool)
            for edges in (offsets[:-1], offsets[1:] - 1):
                is_text[edges] = ~np.isin(ids[edges], self._marks)
            ids, offsets = ids[is_text], np.unique(np.append(0, np.cumsum(is_text))[offsets])
            if len(ids):
                # Where the model puts a space first, that byte stands in for the line end.
                line_end = not tokenizer.vocabulary.rules.first_space
                sizes = np.add.reduceat(self._piece_sizes[ids], offsets[:-1]) + line_end
                yield IdBlock(ids, offsets, sizes)

    def _array(self) -> StoredArray:
        return StoredArray(self._path, id_type(self._tokenizer.vocab_size))


def stored_blocks(files: Sequence[str], tokenizer: Tokenizer, room: int) -> Iterator[IdBlock]:
    """Read a sample of the arrays, up to the document that fills `room` bytes."""
    lengths = piece_sizes(tokenizer)
    arrays = [_StoredIds(file, tokenizer, lengths) for file in files]
    for number, start, end in _sampled_spans(arrays, room):
        for block in arrays[number].blocks(start, end):
            ends = np.cumsum(block.sizes)
            count = min(len(ends), int(np.searchsorted(ends, room)) + 1)
            offsets = block.offsets[: count + 1]
            yield IdBlock(block.ids[: offsets[-1]], offsets, block.sizes[:count])
            if (room := room - int(ends[count - 1])) <= 0:
                return


def _sampled_spans(arrays: list[_StoredIds], budget: int) -> list[tuple[int, int, int]]:
    """An array's number, a start and an end for each part of a sample, chosen as of a text."""
    width = max(32, stretch_bytes(budget) // 4)  # bytes per token
    orders = [
        zip(spread_order(math.ceil(array.tokens / width), file_phase(n, len(arrays))), repeat(n))
        for n, array in enumerate(arrays)
    ]
    chosen, spans = [], list[tuple[int, int, int]]()
    for (_, at), number in heapq.merge(*orders):
        start, end = arrays[number].span(at * width, (at + 1) * width)
        chosen.append((number, start, end))
        budget -= sum(int(block.sizes.sum()) for block in arrays[number].blocks(start, end))
        if budget <= 0:
            break
    for number, start, end in sorted(chosen):
        if spans and (spans[-1][0], spans[-1][2]) == (number, start):  # keep a document whole
            start = spans.pop()[1]
        spans.append((number, start, end))
    return spans
