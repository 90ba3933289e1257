"""What fine-tuning returns. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokwb.evaluation.records import Estimate

TASK_NAMES = ("classify", "regress", "tag", "span")


@dataclass(frozen=True, kw_only=True)
class TaskScore:
    """One network on one task's test file."""

    network: str
    task: str
    metrics: Mapping[str, Estimate]
    """The first is the task's usual measure."""
    counts: Mapping[str, int]
    """Examples, and those that needed special handling; `train_...` are of the training file."""
    steps: int
    output: str | None
    signature: str
