"""WordPiece training, merge by merge."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from tokwb.algorithms.shared.alphabet import Alphabet
from tokwb.algorithms.shared.tracing import Pair, SplitWords, TraceStep, merge_steps, merged
from tokwb.algorithms.wordpiece.trainer import learn_pairs
from tokwb.runtime.progress import silent
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary


def trace_wordpiece(
    counts: WordCounts, alphabet: Alphabet
) -> tuple[Vocabulary, Iterator[TraceStep]]:
    """Run the trainer, and show the gains behind each of its merges."""
    pairs = learn_pairs(counts, alphabet, silent)
    vocabulary = alphabet.vocabulary([left + right for left, right in pairs])
    return vocabulary, merge_steps(counts, alphabet, pairs, gains)


def gains(words: SplitWords) -> dict[Pair, float]:
    """What merging each pair would add to the log likelihood of the words under a unigram model.

    With f(x) = x log x, that likelihood is the sum of f(count) over the pieces, less f(total).
    """
    uses: Counter[bytes] = Counter()
    places: Counter[Pair] = Counter()
    for pieces, count in words:
        for piece in pieces:
            uses[piece] += count
        for pair in set(pairwise(pieces)):
            places[pair] += count * (len(pieces) - len(merged(pieces, pair)))
    total = uses.total()

    def gain(pair: Pair, n: int) -> float:
        parts = sum(_f(uses[part] - n * pair.count(part)) - _f(uses[part]) for part in set(pair))
        return _f(n) + parts - (_f(total - n) - _f(total))

    return {pair: gain(pair, n) for pair, n in places.items()}


def _f(count: int) -> float:
    return count * math.log(count) if count else 0.0
