"""A unigram vocabulary, made ready for the kernel."""

from collections.abc import Callable
from functools import partial

from tokwb.algorithms.unigram._segmenter import ScoreTable, UnigramSegmenter
from tokwb.vocabulary import Kind, Vocabulary

FALLBACK_PENALTY = 10.0


def fallback_score(vocabulary: Vocabulary) -> float:
    """What a character without a piece scores: below every piece, by sentencepiece's margin."""
    ids = vocabulary.ids_of_kind(Kind.TEXT).values()
    return min(map(vocabulary.scores.__getitem__, ids), default=0.0) - FALLBACK_PENALTY


def segmenter_maker(vocabulary: Vocabulary) -> Callable[[], UnigramSegmenter]:
    """Each call of the result gives one thread its segmenter; they share the table."""
    table = ScoreTable(
        vocabulary.ids_of_kind(Kind.TEXT),
        vocabulary.scores,
        vocabulary.byte_ids(),
        fallback_score(vocabulary),
    )
    return partial(UnigramSegmenter, table)
