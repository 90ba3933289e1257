"""Unigram training, round by round."""

from collections.abc import Container, Iterator
from itertools import pairwise

import numpy as np

from tokwb.algorithms.shared.alphabet import Alphabet
from tokwb.algorithms.shared.tracing import (
    SplitWords,
    TracedPiece,
    TraceStep,
    spelled_words,
    traced_words,
)
from tokwb.algorithms.unigram.lattice import Floats
from tokwb.algorithms.unigram.objectives import OBJECTIVES
from tokwb.algorithms.unigram.trainer import UnigramModel, learn_model, m_step, vocabulary_of
from tokwb.algorithms.unigram.word_lattice import Splitter, forward, viterbi
from tokwb.runtime.progress import silent
from tokwb.text.counts import WordCounts
from tokwb.text.notation import show
from tokwb.vocabulary import Vocabulary


def trace_unigram(counts: WordCounts, alphabet: Alphabet) -> tuple[Vocabulary, Iterator[TraceStep]]:
    """Run the trainer, and keep its model after each round. The first round has all the seeds."""
    models: list[UnigramModel] = []
    last = learn_model(counts, alphabet, silent, models.append)
    return vocabulary_of(last, alphabet), _rounds(models, spelled_words(counts, alphabet), alphabet)


def _rounds(
    models: list[UnigramModel], words: SplitWords, alphabet: Alphabet
) -> Iterator[TraceStep]:
    objective = OBJECTIVES[alphabet.options.objective]
    for (before, model), after in zip(pairwise(models), [*models[2:], models[-1]], strict=True):
        earlier_counts = dict(zip(_pieces(before), before.expected, strict=True))
        probabilities = m_step(np.array([earlier_counts[p] for p in _pieces(model)]), objective)
        splits, log_likelihood = _best_splits(words, model, probabilities, alphabet)
        yield TraceStep(
            words=traced_words(splits),
            pieces=_traced_pieces(model, probabilities, set(_pieces(after)), alphabet),
            log_likelihood=log_likelihood,
        )


def _pieces(model: UnigramModel) -> list[bytes]:
    return [*model.lattice.alphabet, *model.lattice.learned_pieces()]


def _best_splits(
    words: SplitWords, model: UnigramModel, probabilities: Floats, alphabet: Alphabet
) -> tuple[SplitWords, float]:
    """Each word's Viterbi split, and the log likelihood of the words over all their splits."""
    scores = np.log(probabilities).tolist()
    vocabulary = alphabet.vocabulary(model.lattice.learned_pieces(), scores=scores)
    splitter = Splitter(vocabulary)
    splits, log_likelihood = [], 0.0
    for characters, count in words:
        lattice = splitter.lattice(characters)
        splits.append(([vocabulary.pieces[id_] for id_ in viterbi(lattice).ids()], count))
        log_likelihood += count * forward(lattice)[-1]
    return splits, log_likelihood


def _traced_pieces(
    model: UnigramModel, probabilities: Floats, kept: Container[bytes], alphabet: Alphabet
) -> tuple[TracedPiece, ...]:
    objective = OBJECTIVES[alphabet.options.objective]
    (lattice, expected), characters = model, len(alphabet.pieces)
    by_loss = len(lattice) > int(objective.last_cut * (characters + alphabet.room))
    losses = objective.losses(lattice, expected, m_step(expected, objective))
    in_text = set(lattice.symbols.tolist())
    pieces = [
        TracedPiece(
            piece=show(piece),
            probability=float(probabilities[at]),
            expected=float(expected[at]),
            loss=float(losses[at]) if by_loss and at >= characters else None,
            pruned=piece not in kept,
        )
        for at, piece in enumerate(_pieces(model))
        if at >= characters or at in in_text
    ]
    return tuple(sorted(pieces, key=lambda piece: (-piece.expected, piece.piece)))
