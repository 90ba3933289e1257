"""Every way that a unigram model could split one word, in plain Python.

Node `i` is the place before symbol `i`, and an edge is a piece. A path's score is the sum of its
edges' log probabilities. This is the place to read Viterbi and forward-backward: the kernels do the
same for a whole text or corpus at once.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tokwb.algorithms.unigram.segmenter import fallback_score
from tokwb.vocabulary import Kind, Vocabulary

Symbol = bytes | int
"""A character, or the id of a token that hides its text, such as the unknown one."""


class Edge(NamedTuple):
    start: int
    ids: tuple[int, ...]
    """One piece, or the bytes of a character that has none."""
    score: float


class Path(NamedTuple):
    """A chain from the last edge back to the first, so that paths share their beginnings."""

    score: float
    last: Edge | None = None
    before: "Path | None" = None

    def ids(self) -> tuple[int, ...]:
        edges, path = [], self
        while path.last and path.before:
            edges.append(path.last)
            path = path.before
        return tuple(id_ for edge in reversed(edges) for id_ in edge.ids)


WordLattice = list[list[Edge]]
"""For each symbol, the edges that end with it, the longest first."""


class Splitter:
    """Builds lattices from a vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._ids = vocabulary.ids_of_kind(Kind.TEXT)
        self._longest = max(map(len, self._ids), default=0)
        self._scores = vocabulary.scores
        self._byte_ids = vocabulary.byte_ids()
        self._fallback_score = fallback_score(vocabulary)

    def lattice(self, symbols: Sequence[Symbol]) -> WordLattice:
        return [list(self._edges_ending_at(last, symbols))[::-1] for last in range(len(symbols))]

    def _edges_ending_at(self, last: int, symbols: Sequence[Symbol]) -> Iterator[Edge]:
        symbol = symbols[last]
        if isinstance(symbol, int):
            yield Edge(last, (symbol,), self._fallback_score)
        elif symbol not in self._ids and self._byte_ids:
            yield Edge(last, tuple(self._byte_ids[byte] for byte in symbol), self._fallback_score)
        piece = b""
        for start in range(last, -1, -1):
            symbol = symbols[start]
            if isinstance(symbol, int) or len(piece := symbol + piece) > self._longest:
                return
            if (id_ := self._ids.get(piece)) is not None:
                yield Edge(start, (id_,), self._scores[id_])


def viterbi(lattice: WordLattice) -> Path:
    """The best path: best[j] = max of best[i] + score(edge), over the edges from i to j.

    Of equals, it is that with the longest last piece.
    """
    best = [Path(0.0)]
    for edges in lattice:
        winner = Path(-math.inf)
        for edge in edges:
            if (score := best[edge.start].score + edge.score) > winner.score:
                winner = Path(score, edge, best[edge.start])
        best.append(winner)
    return best[-1]


def best_paths(lattice: WordLattice, count: int) -> list[Path]:
    """The `count` best paths, in order. Of equals, the longest last piece goes first."""

    def extended(edge: Edge) -> Iterator[Path]:
        return (Path(path.score + edge.score, edge, path) for path in best[edge.start])

    best = [[Path(0.0)]]
    for edges in lattice:
        in_order = heapq.merge(*map(extended, edges), key=lambda path: -path.score)
        best.append(list(islice(in_order, count)))
    return best[-1]


def score_of(lattice: WordLattice, ids: Sequence[int]) -> float:
    """The score of the path that gives `ids`; minus infinity if none does."""
    score, node, left = 0.0, len(lattice), len(ids)
    while node:
        ending = (e for e in lattice[node - 1] if e.ids == tuple(ids[left - len(e.ids) : left]))
        if (edge := next(ending, None)) is None:
            return -math.inf
        score, node, left = score + edge.score, edge.start, left - len(edge.ids)
    return score


def forward(lattice: WordLattice) -> list[float]:
    """Log alpha: for each node, the summed probability of all paths from the start to it."""
    sums = [0.0] + [-math.inf] * len(lattice)
    for end, edges in enumerate(lattice, 1):
        for edge in edges:
            sums[end] = _log_add(sums[end], sums[edge.start] + edge.score)
    return sums


def backward(lattice: WordLattice) -> list[float]:
    """Log beta: the same for all paths from each node to the end."""
    sums = [-math.inf] * len(lattice) + [0.0]
    for end in range(len(lattice), 0, -1):
        for edge in lattice[end - 1]:
            sums[edge.start] = _log_add(sums[edge.start], edge.score + sums[end])
    return sums


def posterior(log_part: float, log_whole: float) -> float:
    """The probability of some of a word's splits, among them all."""
    return math.exp(min(0.0, log_part - log_whole))  # rounding must not take it over 1


def _log_add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))
