"""Unigram takes the phrases that save most tokens, and scores each just above its parts.

    score(phrase) = score(left) + score(right) + one step of the grid

So the best split of a text is, but for near ties, the old one with as many neighbours joined as
can be. The cuts inside words stay where the objective put them: scored by its frequency, ` of the`
would take the start of ` of theory`.
"""

from collections import Counter
from collections.abc import Iterator, Set
from itertools import islice

from tokwb.algorithms.shared.editing import appended, keeping
from tokwb.algorithms.shared.phrases import Phrase
from tokwb.algorithms.shared.shrinking import PieceGraph, drop_until
from tokwb.algorithms.unigram.segmenter import segmenter_maker
from tokwb.vocabulary import SCORE_GRID, Vocabulary

CANDIDATES_PER_SUPERWORD = 1.3
"""Some phrases were only steps to longer ones. Unigram needs no steps, so those can go."""


def with_superwords(old: Vocabulary, phrases: Iterator[Phrase], count: int) -> Vocabulary:
    """Add `count` of the first phrases."""
    candidates = dict(enumerate(islice(phrases, int(CANDIDATES_PER_SUPERWORD * count)), len(old)))
    scores = list(old.scores)
    for phrase in candidates.values():
        scores.append(scores[phrase.left] + scores[phrase.right] + 1 / SCORE_GRID)
    both = appended(old, [phrase.piece for phrase in candidates.values()], scores[len(old) :])
    return keeping(both, _most_useful(candidates, both, len(old), count))


def _most_useful(phrases: dict[int, Phrase], both: Vocabulary, first: int, count: int) -> set[int]:
    """The ids before `first`, and those of the `count` phrases that would be missed most."""

    def parts(id_: int, kept: Set[int]) -> list[int]:
        halves = phrases[id_].left, phrases[id_].right
        return [part for half in halves for part in ([half] if half in kept else parts(half, kept))]

    uses: Counter[int] = Counter()
    for id_, phrase in phrases.items():
        uses[id_] += phrase.uses
        uses[phrase.left] -= phrase.uses
        uses[phrase.right] -= phrase.uses
    kept, graph = set(range(len(both))), PieceGraph(segmenter_maker, {}, parts, both.scores)
    drop_until(first + count, kept, graph, uses, fixed=set(range(first)))
    return kept
