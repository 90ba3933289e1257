"""Confidence intervals and p-values for a figure that varies with both the documents and the seed.

A figure is the mean over S runs. Its variance is s^2 / S + b^2, where s is the deviation between
the runs, and b that of the mean under the bootstrap of documents. A few seeds say little about s,
so the figure follows Student's t, with Welch and Satterthwaite's degrees of freedom. Resampling
three seeds instead would call a difference real several times too often.

In a difference, both sides meet the same resamples, so documents that are hard for all cancel.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from scipy.special import stdtr, stdtrit

from tokwb.evaluation.bootstrap import Draws, paired_p_value
from tokwb.evaluation.records import SIGNIFICANCE, Estimate, Verdict, judge

Runs = Sequence[Draws]
"""For each seed, the figure and its resamples, as `Bootstrap.total` lays them out."""


def estimate_over_seeds(runs: Runs, baseline: Runs | None = None) -> Estimate:
    """Compute the mean and, given several seeds, its 95% interval and p-value."""
    mean = np.mean(runs, axis=0)
    value = float(mean[0])
    if not _can_vary(runs):
        return Estimate(value=value, low=None, high=None, p_value=None)
    error, freedom = _standard_error(mean, runs)
    margin = float(stdtrit(freedom, 0.975)) * error
    p_value = None if baseline is None else p_value_over_seeds(runs, baseline)
    return Estimate(value=value, low=value - margin, high=value + margin, p_value=p_value)


def p_value_over_seeds(runs: Runs, others: Runs) -> float | None:
    """Compute the two-sided p-value of the difference of two means, by Welch's t-test."""
    if not (_can_vary(runs) and _can_vary(others)):
        return None
    difference = np.mean(runs, axis=0) - np.mean(others, axis=0)
    error, freedom = _standard_error(difference, runs, others)
    if not error:
        return float(difference[0] == 0)
    return float(2 * stdtr(freedom, -abs(difference[0]) / error))


def is_ahead(runs: Runs, others: Runs) -> bool:
    """Whether `runs` score higher, by more than noise. With one seed, only the examples vary."""
    mean, other_mean = np.mean(runs, axis=0), np.mean(others, axis=0)
    p_value = (
        p_value_over_seeds(runs, others) if len(runs) > 1 else paired_p_value(mean, other_mean)
    )
    return bool(mean[0] > other_mean[0]) and p_value is not None and p_value < SIGNIFICANCE


def verdict_over_seeds(
    metric: str, runs: Mapping[str, Runs], higher_is_better: bool, barred: Collection[str] = ()
) -> Verdict:
    """Name the model with the best mean. One in `barred` cannot be it, unless all are barred."""
    ranked = sorted(runs, key=lambda name: np.mean(runs[name], axis=0)[0], reverse=higher_is_better)
    return judge(metric, None, ranked, barred, lambda a, b: p_value_over_seeds(runs[a], runs[b]))


def _can_vary(runs: Runs) -> bool:
    return len(runs) > 1 and len(runs[0]) > 1


def _standard_error(figure: Draws, *sides: Runs) -> tuple[float, float]:
    """The error of `figure`, a mean or a difference of the `sides`, and its degrees of freedom."""
    of_seeds = np.array([np.var([run[0] for run in runs], ddof=1) / len(runs) for runs in sides])
    variance = of_seeds.sum() + np.var(figure[1:])
    divisor = np.sum(of_seeds**2 / [len(runs) - 1 for runs in sides])
    return float(np.sqrt(variance)), float(min(1e6, variance**2 / divisor)) if divisor else 1e6
