"""Superwords: pieces that span words, such as ` of the` (after SuperBPE, Liu and others 2025).

An ordinary vocabulary is trained first. Lines are encoded with it, and BPE then runs on those
tokens, with each line for a word. With ` one of the` twice and ` of the` three times more,
` of` + ` the` (5) joins first, and then ` one` + ` of the` (2). Each algorithm says how such
phrases become its pieces.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from tokwb.algorithms.bpe.trainer import merge_greedily
from tokwb.algorithms.shared._pairs import PairCorpus
from tokwb.algorithms.shared.alphabet import with_length_limit
from tokwb.algorithms.shared.editing import taken_spellings
from tokwb.algorithms.shared.phrases import NoPhrase, Phrase, joinable
from tokwb.vocabulary import Vocabulary

_END_OF_RUN = -1


def frequent_phrases(
    vocabulary: Vocabulary,
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    counts: Sequence[int],
) -> Iterator[Phrase]:
    """Join the most frequent neighbours, again and again.

    Line `i` has the tokens `ids[offsets[i] : offsets[i + 1]]`, and occurs `counts[i]` times.
    """
    runs = _runs(np.array(joinable(vocabulary)), ids, offsets, np.array(counts, np.int64))
    pieces = list(vocabulary.pieces)
    forbidden = with_length_limit(NoPhrase(taken_spellings(vocabulary)), vocabulary.rules)
    for (left, right, result), uses in merge_greedily(runs, pieces, forbidden):
        yield Phrase(pieces[result], left, right, uses)


def _runs(
    is_joinable: NDArray[np.bool_],
    ids: NDArray[np.int32],
    offsets: NDArray[np.int64],
    counts: NDArray[np.int64],
) -> PairCorpus:
    """The lines, cut at each token that no phrase may hold."""
    symbols = np.where(is_joinable[ids], ids, np.int32(_END_OF_RUN))
    symbols = np.insert(symbols, offsets[1:], _END_OF_RUN)
    line_ends = offsets[1:] + np.arange(len(counts))
    run_ends = np.flatnonzero(symbols == _END_OF_RUN)
    starts = np.append(0, run_ends + 1).astype(np.int32)
    return PairCorpus(symbols, starts, counts[np.searchsorted(line_ends, run_ends)])
