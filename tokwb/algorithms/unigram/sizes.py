"""Several sizes in one descent: each smaller model is pruned on from the one before."""

from collections.abc import Sequence

from tokwb.algorithms.shared.alphabet import Alphabet, with_alphabet
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.unigram.trainer import Model, first_model, shrink, vocabulary_of
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import Vocabulary


def train_sizes(
    counts: WordCounts, largest_first: Sequence[TrainOptions], progress: Progress
) -> list[Vocabulary]:
    model: Model | None = None

    def learn(alphabet: Alphabet) -> Vocabulary:
        nonlocal model
        start = _narrowed(model, alphabet) or first_model(counts, alphabet, progress)
        model = shrink(start, alphabet, progress)
        return vocabulary_of(model, alphabet)

    return [with_alphabet(counts, options, learn) for options in largest_first]


def _narrowed(model: Model | None, alphabet: Alphabet) -> Model | None:
    """The pieces that this alphabet can spell, if they are enough to choose from."""
    if model is None or not set(alphabet.pieces) <= set(model.lattice.alphabet):
        return None
    kept = model.lattice.spelled_by(set(alphabet.pieces))
    characters = len(model.lattice.alphabet)
    kept[:characters] = True  # the others stay in the lattice, and stand for their bytes
    if kept[characters:].sum() < alphabet.room:
        return None
    return Model(model.lattice.keeping(kept), model.expected[kept])
