"""The M step: from expected counts to probabilities."""

import numpy as np

from tokwb.algorithms.unigram.lattice import Floats

LEAST_COUNT = 0.5
"""A piece that is expected less often than this is as good as unused."""


def maximize(expected: Floats) -> Floats:
    """The Bayesian form, in which exp(digamma(count)) is about count - 1/2.

    That starves rare pieces, which plain maximum likelihood (count / total) would keep alive.
    """
    counts = np.maximum(expected, LEAST_COUNT / 4)
    return np.exp(digamma(counts) - digamma(counts.sum(keepdims=True)))


def digamma(values: Floats) -> Floats:
    """The asymptotic series, after three steps of digamma(x) = digamma(x + 1) - 1/x."""
    middle = values + 2.5
    return np.log(middle) + 1 / (24 * middle**2) - 1 / values - 1 / (values + 1) - 1 / (values + 2)
