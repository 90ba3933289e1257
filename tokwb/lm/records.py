"""What the functions of `tokwb.lm` return, apart from the probes. Nothing here needs torch."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokwb.evaluation.records import Estimate, Verdict

TASK_NAMES = ("classify", "regress", "tag", "span")


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """The mean training loss since the point before."""

    bytes: int
    """Read so far."""
    loss: float
    """Nats per predicted token."""


@dataclass(frozen=True, kw_only=True)
class Training:
    """What `train` did."""

    output: str
    arch: str
    bytes: int
    """Of text trained on, with one for each line end. Text that is read twice counts twice."""
    text_bytes: int
    """Of distinct text."""
    tokens: int
    steps: int
    flops: float
    parameters: int
    curve: tuple[CurvePoint, ...]
    resumed_steps: int
    """Steps that a checkpoint had done already."""
    heldout_loss: float | None = None
    """Nats per prediction, on a little of the text that was not trained on. None if all was."""
    frequency_loss: float | None = None
    """The same for a guess from frequencies alone. A network that has learned is well below it."""
    signature: str


@dataclass(frozen=True, kw_only=True)
class Score:
    """How well a network predicts a text. The intervals are over documents."""

    network: str
    bits_per_byte: Estimate
    perplexity: Estimate
    """Per token, so it does not compare across tokenizers."""
    documents: int
    bytes: int
    tokens: int
    context: int
    """The most tokens that a prediction saw."""
    signature: str


@dataclass(frozen=True, kw_only=True)
class PairScore:
    """How often a network finds the good sentence of a minimal pair likelier than the bad one."""

    network: str
    accuracy: Estimate
    pairs: int
    signature: str


@dataclass(frozen=True, kw_only=True)
class TranslationScore:
    """How close a network's translations are to the references, from 0 to 1."""

    network: str
    bleu: Estimate
    chrf: Estimate
    sentences: int
    sacrebleu: Mapping[str, str]
    """sacrebleu's signature of each measure."""
    signature: str


@dataclass(frozen=True, kw_only=True)
class Generation:
    """A prompt, and how a network went on from it, or translated it."""

    prompt: str
    continuation: str
    ids: tuple[int, ...]
    """Of the continuation."""
    is_translation: bool = False


@dataclass(frozen=True, kw_only=True)
class ScoredRun:
    """One network that was trained, and then scored on held-out text."""

    seed: int
    bits_per_byte: float
    bytes: int
    tokens: int
    steps: int
    flops: float
    parameters: int
    curve: tuple[CurvePoint, ...]


@dataclass(frozen=True, kw_only=True)
class FileScore:
    """One tokenizer on the part of one held-out file that was scored."""

    file: str
    documents: int
    bytes: int
    bits_per_byte: Estimate


@dataclass(frozen=True, kw_only=True)
class RankResult:
    """One tokenizer. Its costs are those of one run."""

    model: str
    vocab_size: int
    bits_per_byte: Estimate
    """The mean over the runs. Its interval and test cover both seeds and documents."""
    files: tuple[FileScore, ...] = ()
    """The same for each held-out file. Of very many, some may have no part in the sample."""
    round_trip_rate: float
    """The share of held-out documents that decode to themselves. Losing text flatters a model."""
    bytes: int
    tokens: int
    flops: float
    parameters: int
    runs: tuple[ScoredRun, ...]
    signature: str


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """Results in the order given, each tested against the first."""

    results: tuple[RankResult, ...]
    verdicts: tuple[Verdict, ...]
    arch: str
    size: str
    equal: str
    heldout_documents: int
    heldout_bytes: int
    signature: str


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
    control: Estimate | None = None
    """That metric without pretraining, or for a copy of the source; tested against the network."""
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
    unlearned: tuple[str, ...] = ()
    """The models whose networks do not beat their control. With any, there is no verdict."""
    task: str
    """One of `TASK_NAMES`, or translate."""
    arch: str
    size: str
    sacrebleu: Mapping[str, str] | None = None
    """For translation, sacrebleu's signature of each measure."""
    signature: str


@dataclass(frozen=True, kw_only=True)
class ScaleRun:
    """One point of a scaling study."""

    model: str
    layers: int
    width: int
    parameters: int
    bytes: int
    tokens: int
    flops: float
    bits_per_byte: float


@dataclass(frozen=True, kw_only=True)
class PowerLaw:
    """One tokenizer's fit. With N parameters and D bytes, each in millions:

    bits per byte = floor + size_factor / N^size_exponent + data_factor / D^data_exponent
    """

    model: str
    floor: float
    size_factor: float
    size_exponent: float
    data_factor: float
    data_exponent: float
    largest_measured: float
    largest_foretold: float
    """What a fit to the other runs predicts for the largest."""
    relative_error: float
    """`largest_foretold / largest_measured - 1`."""

    def bits_per_byte(self, parameters: float, bytes: float) -> float:
        """Predict the loss of a run by this law."""
        of_size = self.size_factor * (parameters / 1e6) ** -self.size_exponent
        of_data = self.data_factor * (bytes / 1e6) ** -self.data_exponent
        return float(self.floor + of_size + of_data)


@dataclass(frozen=True, kw_only=True)
class Scaling:
    """Runs by tokenizer, then by network, then by text; and a fit for each tokenizer."""

    runs: tuple[ScaleRun, ...]
    fits: tuple[PowerLaw, ...]
    signature: str


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """How a network does on the text that `adapt` held out."""

    tokens: int
    bits_per_byte: float | None = None
    """Of a causal network."""
    cosine: float | None = None
    """Of an encoder's embedding to the original's. Before learning, new rows are their means."""

    def is_worse_than(self, other: "HeldOut") -> bool:
        loss, others = ((it.bits_per_byte or 0) - (it.cosine or 0) for it in (self, other))
        return loss > others


@dataclass(frozen=True, kw_only=True)
class Adaptation:
    """What `adapt` wrote."""

    network: str
    model: str
    output: str
    kept: int
    """Pieces that have their old rows."""
    added: int
    """Pieces whose rows are new."""
    dropped: int
    """Old pieces that are gone."""
    parameters: int
    parameters_before: int
    train_bytes: int | None = None
    """How much text the new rows were trained on. Without text, this and the next two are None."""
    before: HeldOut | None = None
    after: HeldOut | None = None
