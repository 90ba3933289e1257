"""Several sizes from one run: a smaller BPE model is the first merges of a larger."""

from collections.abc import Sequence

from tokwb.algorithms.bpe.trainer import SymbolMerge, learn_merges, vocabulary_of
from tokwb.algorithms.shared.alphabet import Alphabet, with_alphabet
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary

Learned = tuple[list[bytes], list[SymbolMerge]]


def train_sizes(
    counts: WordCounts, largest_first: Sequence[TrainOptions], progress: Progress
) -> list[Vocabulary]:
    learned: Learned = [], []

    def learn(alphabet: Alphabet) -> Vocabulary:
        nonlocal learned
        learned = _first_merges(*learned, alphabet) or learn_merges(counts, alphabet, progress)
        return vocabulary_of(*learned, alphabet)

    return [with_alphabet(counts, options, learn) for options in largest_first]


def _first_merges(
    pieces: list[bytes], merges: list[SymbolMerge], alphabet: Alphabet
) -> Learned | None:
    """Just what a run of its own would learn, unless a merge needs a character that it lacks."""
    first = merges[: alphabet.room]
    kept = [*alphabet.pieces, *(pieces[result] for _, _, result in first)]
    symbol_of = {piece: symbol for symbol, piece in enumerate(kept)}
    if len(first) < alphabet.room or not symbol_of.keys() <= set(pieces):
        return None
    renumbered = [symbol_of.get(piece, -1) for piece in pieces]
    first = [(renumbered[left], renumbered[right], renumbered[new]) for left, right, new in first]
    return None if any(-1 in merge for merge in first) else (kept, first)
