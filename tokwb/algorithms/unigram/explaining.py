"""Why a unigram model gives the pieces that it does, and why it never gives some others."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

from tokwb.algorithms.shared.explanation import Explained, Explanation, Split, shown_pieces
from tokwb.algorithms.unigram.word_lattice import (
    Splitter,
    Symbol,
    backward,
    best_paths,
    forward,
    posterior,
    score_of,
    viterbi,
)
from tokwb.errors import warn
from tokwb.text.notation import show
from tokwb.vocabulary import Kind, Vocabulary

_FLOAT32_ERROR = 1e-5
"""Relative. sentencepiece adds scores in 32 bits, so a near tie may fall either way."""


def with_splits(result: Explanation, tokenizer: Explained, nbest: int) -> Explanation:
    """Add the `nbest` likeliest splits, and the probability of each boundary."""
    symbols = list(_symbols_seen(result.ids, tokenizer))
    lattice = Splitter(tokenizer.vocabulary).lattice(symbols)
    ranked = {path.ids(): path.score for path in best_paths(lattice, nbest)}
    its_score = score_of(lattice, result.ids)
    if math.isclose(its_score, max(ranked.values(), default=0.0), rel_tol=_FLOAT32_ERROR):
        ranked = {result.ids: its_score} | ranked
    else:
        warn(f"{tokenizer.name} does not take the likeliest split: a rule of its own overrides it")
    alpha, beta = forward(lattice), backward(lattice)
    total = alpha[-1]
    best = [
        Split(pieces=shown_pieces(tokenizer, ids), score=score, probability=posterior(score, total))
        for ids, score in ranked.items()
    ]
    inner_nodes = range(1, len(symbols))
    return replace(
        result,
        symbols=tuple(tokenizer.shown_piece(s) if isinstance(s, int) else show(s) for s in symbols),
        splits=tuple(best[:nbest]),
        boundaries=tuple(posterior(alpha[at] + beta[at], total) for at in inner_nodes),
    )


def _symbols_seen(ids: tuple[int, ...], tokenizer: Explained) -> Iterator[Symbol]:
    vocabulary = tokenizer.vocabulary
    for spelled, run in groupby(ids, lambda id_: vocabulary.kinds[id_] in (Kind.TEXT, Kind.BYTE)):
        if spelled:
            yield from vocabulary.symbols_of(b"".join(vocabulary.pieces[id_] for id_ in run))
        else:
            yield from run


def outscored(vocabulary: Vocabulary) -> Callable[[int], bool]:
    """A test of whether some split of a piece is likelier than the piece, and so in any context."""
    splitter = Splitter(vocabulary)

    def is_outscored(id_: int) -> bool:
        lattice = splitter.lattice(vocabulary.symbols_of(vocabulary.pieces[id_]))
        return viterbi(lattice).score > vocabulary.scores[id_]

    return is_outscored
