"""A unigram model grows by the most useful pieces of one trained on the new text.

Old pieces keep their scores, in growing and in shrinking. So a text's best split changes only if
a piece of it goes, or if a new piece makes a better one.
"""

import math
from collections.abc import Sequence, Set
from typing import NamedTuple

from tokwb.algorithms.shared.editing import appended, keeping, taken_spellings
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.shared.shrinking import PieceGraph, most_needed
from tokwb.algorithms.unigram.segmenter import fallback_score, segmenter_maker
from tokwb.algorithms.unigram.trainer import train_unigram
from tokwb.limits import MAX_VOCAB_SIZE
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import SCORE_GRID, Kind, Vocabulary

SCORE_STEP = 1 / SCORE_GRID
SPARE_CANDIDATES = 512
"""More than a new model spends on bytes and basic characters, which the old one may lack."""


class Split(NamedTuple):
    score: float
    ids: tuple[int, ...]


def grow(
    old: Vocabulary, counts: WordCounts, size: int, threads: int, progress: Progress
) -> Vocabulary:
    """A model of the full size has enough new pieces even if it has all the old ones too."""
    vocab = min(size + SPARE_CANDIDATES, MAX_VOCAB_SIZE)
    options = TrainOptions(algo=old.algo, vocab=vocab, rules=old.rules, threads=threads)
    trained, taken = train_unigram(counts, options, progress), taken_spellings(old)
    new = {
        piece: trained.scores[id_]
        for piece, id_ in trained.ids_of_kind(Kind.TEXT).items()
        if piece not in taken
    }
    both = appended(old, list(new), list(new.values()))
    both = appended(old, list(new), _winning_scores(both, len(old)))
    fixed = set(range(len(old)))
    return keeping(both, most_needed(both, piece_graph(both), counts.words, size, fixed, progress))


def _winning_scores(vocabulary: Vocabulary, first_new: int) -> list[float]:
    """Raise each new piece just above its best split, or it could never be produced.

    Old scores come from other text, so old pieces may outscore a new one that they spell. Shorter
    pieces are settled first, as they are what the longer ones have to beat.
    """
    splitter = _Splitter(vocabulary)
    every = set(range(len(vocabulary)))
    for id_ in sorted(range(first_new, len(vocabulary)), key=lambda i: len(vocabulary.pieces[i])):
        rival = splitter.best_without(id_, every).score
        least = (math.floor(rival / SCORE_STEP) + 1) * SCORE_STEP
        splitter.scores[id_] = max(splitter.scores[id_], least)
    return splitter.scores[first_new:]


def piece_graph(vocabulary: Vocabulary) -> PieceGraph:
    """A piece needs its characters, without which other libraries would score it differently."""
    ids = {piece.decode(): id_ for piece, id_ in vocabulary.ids_of_kind(Kind.TEXT).items()}
    characters: dict[int, Sequence[int]] = {
        id_: [ids[character] for character in text if character in ids and character != text]
        for text, id_ in ids.items()
    }
    stand_ins = _Splitter(vocabulary).stand_ins
    return PieceGraph(segmenter_maker, characters, stand_ins, vocabulary.scores)


class _Splitter:
    """Finds the best way to spell a piece with other pieces."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.scores = list(vocabulary.scores)
        self._pieces, self._byte_ids = vocabulary.pieces, vocabulary.byte_ids()
        self._ids = {text.decode(): id_ for text, id_ in vocabulary.ids_of_kind(Kind.TEXT).items()}
        self._fallback = fallback_score(vocabulary)
        self._known: dict[int, tuple[int, ...]] = {}

    def stand_ins(self, id_: int, kept: Set[int]) -> tuple[int, ...]:
        """`kept` only ever shrinks, so a best split stays the best until one of its pieces goes."""
        if id_ not in self._known or not all(part in kept for part in self._known[id_]):
            self._known[id_] = self.best_without(id_, kept).ids
        return self._known[id_]

    def best_without(self, id_: int, kept: Set[int]) -> Split:
        text = self._pieces[id_].decode()
        best = [Split(0.0, ())]
        for end, character in enumerate(text, 1):
            as_bytes = (self._byte_ids[byte] for byte in character.encode())
            winner = Split(best[-1].score + self._fallback, (*best[-1].ids, *as_bytes))
            for start, (score, ids) in enumerate(best):
                last = self._ids.get(text[start:end], id_)
                if last != id_ and last in kept and score + self.scores[last] > winner.score:
                    winner = Split(score + self.scores[last], (*ids, last))
            best.append(winner)
        return best[-1]
