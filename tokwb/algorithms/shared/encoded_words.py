"""The distinct words of a corpus, as a vocabulary that exists already splits them."""

from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tokwb.text.counts import Words


class WordSegmenter(Protocol):
    def segment_each(self, text: bytes, ends: object) -> tuple[bytes, bytes]: ...


class EncodedWords(NamedTuple):
    ids: NDArray[np.int32]
    """Those of all words, end to end."""
    ends: NDArray[np.int64]
    weights: NDArray[np.int64]
    """For each of `ids`, the count of its word."""

    @classmethod
    def of(cls, words: Words, segmenter: WordSegmenter) -> Self:
        ids, id_ends = segmenter.segment_each(words.text, words.ends)
        ends = np.frombuffer(id_ends, np.int64)
        weights = np.repeat(np.asarray(words.counts), np.diff(ends, prepend=0))
        return cls(np.frombuffer(ids, np.int32), ends, weights)

    def uses(self, vocab_size: int) -> list[int]:
        """How often the corpus uses each id."""
        uses = np.zeros(vocab_size, np.int64)
        np.add.at(uses, self.ids, self.weights)
        return uses.tolist()
