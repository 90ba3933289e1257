"""What the same sentences cost in different languages."""

import numpy as np

from tokwb.evaluation.bootstrap import Draws, Metrics, ratio


def language_metrics(tokens: list[Draws]) -> list[Metrics]:
    """From each translation's total of tokens. All were resampled on the same lines."""
    inequality = gini(tokens)
    return [{"relative_tokens": ratio(cost, tokens[0]), "gini": inequality} for cost in tokens]


def gini(costs: list[Draws]) -> Draws:
    """The mean difference between two costs, over twice the mean cost. Equal costs give 0."""
    ascending = np.sort(costs, axis=0)
    count = len(costs)
    # Each cost is added once for every smaller one, and taken away once for every larger.
    net_times = 2 * np.arange(count) - (count - 1)
    return ratio(net_times @ ascending, count * ascending.sum(axis=0))
