"""Training a unigram language model: seed, then expect, maximise and prune until it is small.

The model gives each piece a probability, a split the product of its pieces' probabilities, and a
word the sum over its splits.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokwb.algorithms.shared.alphabet import Alphabet, with_alphabet
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.unigram.estimation import LEAST_COUNT
from tokwb.algorithms.unigram.lattice import Floats, Lattice
from tokwb.algorithms.unigram.objectives import OBJECTIVES, Objective
from tokwb.algorithms.unigram.seeding import highest, seed
from tokwb.runtime.progress import Progress
from tokwb.text.counts import WordCounts
from tokwb.vocabulary import SCORE_GRID, Vocabulary

SEEDS_A_PIECE = 8
LEAST_SEEDS = 256_000
"""A small vocabulary finds better pieces if it too starts from whole words."""


class Model(NamedTuple):
    lattice: Lattice
    expected: Floats
    """How often each piece is used, which is all that its probability depends on."""


def train_unigram(counts: WordCounts, options: TrainOptions, progress: Progress) -> Vocabulary:
    def learn(alphabet: Alphabet) -> Vocabulary:
        model = shrink(first_model(counts, alphabet, progress), alphabet, progress)
        return vocabulary_of(model, alphabet)

    return with_alphabet(counts, options, learn)


def first_model(counts: WordCounts, alphabet: Alphabet, progress: Progress) -> Model:
    progress("Pruning", 0, None)
    objective = OBJECTIVES[alphabet.options.objective]
    size = max(LEAST_SEEDS, SEEDS_A_PIECE * (len(alphabet.pieces) + alphabet.room))
    lattice, guesses = seed(alphabet.spell(counts.words), alphabet, size)
    return fit(Model(lattice.damped(objective.damping), guesses), objective)


def shrink(model: Model, alphabet: Alphabet, progress: Progress) -> Model:
    objective = OBJECTIVES[alphabet.options.objective]
    first_size, target = len(model.lattice), len(model.lattice.alphabet) + alphabet.room
    while len(model.lattice) > target:
        model = fit(prune(model, objective, target), objective)
        shrunk = math.log(first_size / len(model.lattice)) / math.log(first_size / target)
        progress("Pruning", round(100 * shrunk), 100)
    return fit(model, objective)


def fit(model: Model, objective: Objective) -> Model:
    """Maximise, then expect: counts give probabilities, and those give better counts."""
    lattice, expected = model
    return Model(lattice, lattice.expected_counts(objective.probabilities(expected)))


def prune(model: Model, objective: Objective, target: int) -> Model:
    """Drop the unused pieces, and a share of those that the corpus would miss least."""
    lattice, expected = model
    characters, last_size = len(lattice.alphabet), int(objective.last_cut * target)
    if len(lattice) <= last_size:
        worth, size = expected.copy(), target
    else:
        worth = objective.losses(lattice, expected, objective.probabilities(expected))
        in_use = expected >= LEAST_COUNT
        worth[~in_use] -= worth.max() - worth.min() + 1
        size = max(last_size, characters + int(objective.kept_a_round * in_use[characters:].sum()))
    worth[:characters] = np.inf
    kept = highest(worth, size)
    return Model(lattice.keeping(kept), expected[kept])


def vocabulary_of(model: Model, alphabet: Alphabet) -> Vocabulary:
    """Learned pieces are numbered from the most probable down."""
    objective = OBJECTIVES[alphabet.options.objective]
    logs = np.log(objective.probabilities(np.maximum(model.expected, LEAST_COUNT)))
    on_grid = (np.round(logs * SCORE_GRID) / SCORE_GRID).tolist()
    learned = model.lattice.learned_pieces()
    score = dict(zip([*model.lattice.alphabet, *learned], on_grid, strict=True))
    learned.sort(key=lambda piece: (-score[piece], piece))
    return alphabet.vocabulary(learned, scores=[score[p] for p in (*alphabet.pieces, *learned)])


def train_unigram_sizes(
    counts: WordCounts, largest_first: Sequence[TrainOptions], progress: Progress
) -> list[Vocabulary]:
    """Several sizes in one descent: each smaller model is pruned on from the one before."""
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
