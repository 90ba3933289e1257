"""How the numbers of a metric are written."""

from dataclasses import dataclass

from tokwb.evaluation.metrics.table import METRICS
from tokwb.evaluation.records import Estimate


@dataclass(frozen=True)
class Figure:
    label: str
    meaning: str
    decimals: int
    is_share: bool = False

    def number(self, value: float) -> str:
        """A share is written as 0 or 100% only when it is exactly that."""
        if not self.is_share:
            return f"{value:,.{self.decimals}f}"
        if value in (0, 1):
            return f"{value:.0%}"
        step = 10 ** -(self.decimals + 2)
        if value < step / 2:
            return f"<{step:.{self.decimals}%}"
        if value >= 1 - step / 2:
            return f">{1 - step:.{self.decimals}%}"
        return f"{value:.{self.decimals}%}"

    def margin(self, estimate: Estimate) -> str:
        """Half of the interval, or nothing where that would be written as zero."""
        if estimate.low is None or estimate.high is None:
            return ""
        half = (estimate.high - estimate.low) / 2 * (100 if self.is_share else 1)
        return f"±{half:,.{self.decimals}f}" if round(half, self.decimals) else ""


def figure_of(metric: str) -> Figure:
    entry = METRICS[metric]
    return Figure(entry.label, entry.meaning, entry.decimals, entry.is_share)
