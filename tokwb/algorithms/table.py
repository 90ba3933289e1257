"""The table of algorithms. No other code tells them apart by name.

To add one, give it a folder and an entry here. `record.py` says what an entry holds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from tokwb.algorithms.record import Algorithm, Explaining, Resizing, Sampling, Training
from tokwb.algorithms.shared.conventions import Conventions
from tokwb.algorithms.wordpiece.conventions import BERT_CONVENTIONS
from tokwb.errors import TokwbError, check_choice
from tokwb.text.rules import TRAINING_RULES

if TYPE_CHECKING:
    from tokwb.algorithms.record import SegmenterMaker, SuperwordAdder, Tracer, WordStageMaker


def _unigram_training() -> Training:
    from tokwb.algorithms.unigram.trainer import train_unigram, train_unigram_sizes

    return Training(train_unigram, train_unigram_sizes)


def _unigram_segmenting() -> SegmenterMaker:
    from tokwb.algorithms.unigram.segmenter import segmenter_maker

    return segmenter_maker


def _unigram_sampling() -> Sampling:
    from tokwb.algorithms.unigram.sampling import tempered_segmenter

    return Sampling("temperature", tempered_segmenter)


def _unigram_resizing() -> Resizing:
    from tokwb.algorithms.unigram.resizing import grow, piece_graph, relearn

    return Resizing(grow, piece_graph, relearn)


def _unigram_explaining() -> Explaining:
    from tokwb.algorithms.unigram.explaining import outscored, with_splits

    return Explaining(with_splits, outscored)


def _unigram_tracing() -> Tracer:
    from tokwb.algorithms.unigram.tracing import trace_unigram

    return trace_unigram


def _unigram_superwords() -> SuperwordAdder:
    from tokwb.algorithms.unigram.superwords import with_superwords

    return with_superwords


def _unigram_word_stage() -> WordStageMaker:
    from tokwb.algorithms.unigram.word_stage import word_stage

    return word_stage


UNIGRAM = Algorithm(
    name="unigram",
    title="unigram",
    training=_unigram_training,
    segmenting=_unigram_segmenting,
    explaining=_unigram_explaining,
    tracing=_unigram_tracing,
    sampling=_unigram_sampling,
    resizing=_unigram_resizing,
    superwords=_unigram_superwords,
    word_stage=_unigram_word_stage,
    objectives=("likelihood", "compression", "morphology", "balanced", "modelling"),
    has_scores=True,
    tokenizers_model="Unigram",
    sentencepiece_model="UNIGRAM",
)


def _bpe_training() -> Training:
    from tokwb.algorithms.bpe.trainer import train_bpe, train_bpe_sizes

    return Training(train_bpe, train_bpe_sizes)


def _bpe_segmenting() -> SegmenterMaker:
    from tokwb.algorithms.bpe.segmenter import segmenter_maker

    return segmenter_maker


def _bpe_sampling() -> Sampling:
    from tokwb.algorithms.bpe.segmenter import dropout_segmenter, word_splitter

    return Sampling("dropout", dropout_segmenter, word_splitter)


def _bpe_resizing() -> Resizing:
    from tokwb.algorithms.bpe.resizing import grow, piece_graph

    return Resizing(grow, piece_graph)


def _bpe_explaining() -> Explaining:
    from tokwb.algorithms.bpe.explaining import merged_otherwise, steps_towards, with_merges

    return Explaining(with_merges, merged_otherwise, steps_towards=steps_towards)


def _bpe_tracing() -> Tracer:
    from tokwb.algorithms.bpe.tracing import trace_bpe

    return trace_bpe


def _bpe_superwords() -> SuperwordAdder:
    from tokwb.algorithms.bpe.superwords import with_superwords

    return with_superwords


def _bpe_word_stage() -> WordStageMaker:
    from tokwb.algorithms.bpe.word_stage import word_stage

    return word_stage


BPE = Algorithm(
    name="bpe",
    title="BPE",
    training=_bpe_training,
    segmenting=_bpe_segmenting,
    explaining=_bpe_explaining,
    tracing=_bpe_tracing,
    sampling=_bpe_sampling,
    resizing=_bpe_resizing,
    superwords=_bpe_superwords,
    word_stage=_bpe_word_stage,
    conventions=Conventions(word_rules=(*TRAINING_RULES, "pattern")),
    has_merges=True,
    tokenizers_model="BPE",
    sentencepiece_model="BPE",
)


def _wordpiece_training() -> Training:
    from tokwb.algorithms.wordpiece.trainer import train_wordpiece

    return Training(train_wordpiece)  # a gain depends on the whole alphabet, so sizes share nothing


def _wordpiece_segmenting() -> SegmenterMaker:
    from tokwb.algorithms.wordpiece.segmenter import segmenter_maker

    return segmenter_maker


def _wordpiece_explaining() -> Explaining:
    from tokwb.algorithms.wordpiece.explaining import (
        cut_by_word_rule,
        with_matches,
        word_to_continue,
    )

    return Explaining(with_matches, cut_by_word_rule, word_to_continue)


def _wordpiece_resizing() -> Resizing:
    from tokwb.algorithms.wordpiece.resizing import grow, piece_graph

    return Resizing(grow, piece_graph)


def _wordpiece_tracing() -> Tracer:
    from tokwb.algorithms.wordpiece.tracing import trace_wordpiece

    return trace_wordpiece


WORDPIECE = Algorithm(
    name="wordpiece",
    title="WordPiece",
    training=_wordpiece_training,
    segmenting=_wordpiece_segmenting,
    resizing=_wordpiece_resizing,
    explaining=_wordpiece_explaining,
    tracing=_wordpiece_tracing,
    conventions=BERT_CONVENTIONS,
    tokenizers_model="WordPiece",
)

ALGORITHMS = {algorithm.name: algorithm for algorithm in (UNIGRAM, BPE, WORDPIECE)}
DEFAULT_ALGORITHM = UNIGRAM.name
OBJECTIVES = tuple(name for algorithm in ALGORITHMS.values() for name in algorithm.objectives)


def chosen_algorithm(name: str, option: str = "--algo") -> Algorithm:
    """The entry that a user or a file of ours names, or an error that lists the choices."""
    check_choice(option, name, tuple(ALGORITHMS))
    return ALGORITHMS[name]


def algorithm_of(name: str) -> Algorithm:
    """The entry for any tokenizer's `algo`. One that only other libraries run can do nothing."""
    if name in ALGORITHMS:
        return ALGORITHMS[name]

    def refuse() -> NoReturn:
        raise TokwbError(f"tokwb does not run the {name} algorithm itself")

    return Algorithm(name=name, title=name, training=refuse, segmenting=refuse)


def titles_of(can: Callable[[Algorithm], object]) -> str:
    """The algorithms that can do something, for a message: `BPE and unigram`."""
    return " and ".join(sorted(entry.title for entry in ALGORITHMS.values() if can(entry)))
