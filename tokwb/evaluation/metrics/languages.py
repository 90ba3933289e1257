"""What the same sentences cost in different languages."""

import numpy as np

from tokwb.evaluation.bootstrap import Draws, Metrics, ratio
from tokwb.evaluation.metrics.subject import Encoded


def language_metrics(encoded: Encoded) -> Metrics:
    """From each translation's total of tokens. All were resampled on the same lines."""
    if not (tokens := encoded.candidate.translations):
        return {}
    return {"relative_tokens": ratio(encoded.tokens, tokens[0]), "gini": gini(tokens)}


def gini(costs: list[Draws]) -> Draws:
    """The mean difference between two costs, over twice the mean cost. Equal costs give 0."""
    ascending = np.sort(costs, axis=0)
    count = len(costs)
    # Each cost is added once for every smaller one, and taken away once for every larger.
    net_times = 2 * np.arange(count) - (count - 1)
    return ratio(net_times @ ascending, count * ascending.sum(axis=0))
