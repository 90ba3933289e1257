"""What fine-tuning returns. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokwb.evaluation.records import Estimate, Verdict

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


@dataclass(frozen=True, kw_only=True)
class TaskRankResult:
    """One tokenizer. Its counts and its costs of pretraining are those of one run."""

    model: str
    metrics: Mapping[str, Estimate]
    """Means over the runs. Their intervals and tests cover both seeds and test examples."""
    runs: tuple[float, ...]
    """The first of `metrics`, for each seed."""
    counts: Mapping[str, int]
    bytes: int
    tokens: int
    flops: float
    parameters: int


@dataclass(frozen=True, kw_only=True)
class TaskRanking:
    """Results in the order given, each tested against the first."""

    results: tuple[TaskRankResult, ...]
    verdicts: tuple[Verdict, ...]
    task: str
    arch: str
    size: str
    signature: str
