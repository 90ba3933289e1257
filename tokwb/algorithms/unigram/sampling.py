"""A unigram vocabulary, made ready for sampling at a temperature."""

import math

from tokwb.algorithms.unigram._sampler import UnigramSampler
from tokwb.algorithms.unigram.segmenter import fallback_score
from tokwb.vocabulary import Kind, Vocabulary

LN_2 = 0.6931471805599453
SERIES_TERMS = 18
"""Of exp(x), which for x under ln 2 then errs by less than a float's last digit."""


def tempered_segmenter(vocabulary: Vocabulary, temperature: float, state: int) -> UnigramSampler:
    scores = (fallback_score(vocabulary), *vocabulary.scores)
    weights = {score: _exponential(score / temperature) for score in set(scores)}
    return UnigramSampler(
        vocabulary.ids_of_kind(Kind.TEXT),
        [weights[score] for score in scores],
        vocabulary.byte_ids(),
        state,
    )


def _exponential(value: float) -> tuple[float, float]:
    """exp(value) as `fraction * 2**power`. `math.exp` would round differently on each platform."""
    power = float(math.floor(value / LN_2))
    rest, fraction = (value / LN_2 - power) * LN_2, 1.0
    for term in range(SERIES_TERMS, 0, -1):
        fraction = 1 + fraction * rest / term
    return fraction, power
