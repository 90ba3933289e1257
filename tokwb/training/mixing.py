"""Training on a mix of sources, with given shares or with those that give parity.

Parity is the mix under which translations of one text cost about the same number of tokens.
Parity-aware BPE (Foroutan and others 2025) gives each merge to the language that costs most. Moving
the shares does the same from outside, so it serves every algorithm: train, count each translation's
tokens, give the expensive languages more of the mix, and train again.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import starmap, zip_longest
from operator import le, mul
from statistics import geometric_mean
from typing import NamedTuple
from warnings import catch_warnings

from tokwb.corpus.documents import read_corpus
from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.corpus.sources import Corpus, MixedCorpus, source_name
from tokwb.errors import TokwbError, TokwbWarning, warn
from tokwb.runtime.progress import Progress
from tokwb.text.counts import Words
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.training.counting import CorpusOptions

MAX_ROUNDS = 8
MAX_LINES_APART = 0.05
"""A translator may join or divide a few sentences. Samples further apart are different texts."""
MAX_COST_INCREASE = 0.15
"""What parity may add to any language's cost. Without a limit, it can ruin the cheapest."""
MARGIN = 0.98
"""The search aims this far under that limit, since it closes in from either side."""
GAIN = 6.0
"""A cost falls with about the sixth root of its share, so this power would close a gap."""
MAX_STEP = 8.0
CLOSE_ENOUGH = 1.1
"""The search ends when no share would change by this factor."""
_SAMPLED_WORDS = 5000

Trainer = Callable[[Corpus, list[int]], list[Tokenizer]]
"""From a corpus and distinct sizes, the largest first, to a tokenizer of each size."""


@dataclass(frozen=True, kw_only=True)
class SourceReport:
    source: str
    bytes: int
    """Its size, as its words add up."""
    share: float
    """Of the training bytes. The shares add up to 1."""
    weight: float
    """How many times its text counted. The lowest weight is 1."""
    bytes_per_token: float
    """On its own words, estimated from a sample of them. New text will get fewer."""
    sample_tokens_before: int | None = None
    """With `parity`: the tokens of its sample when every source has the share of its size."""
    sample_tokens: int | None = None


@dataclass(frozen=True, kw_only=True)
class MixReport:
    """What `train` gives to `on_mix`, once per tokenizer."""

    sources: tuple[SourceReport, ...]
    gini_before: float | None = None
    """With `parity`: the Gini coefficient of the samples' tokens. Equal costs give 0."""
    gini: float | None = None


class _Round(NamedTuple):
    corpus: MixedCorpus
    tokenizer: Tokenizer
    costs: list[int]
    """The tokens of each translation."""


def train_on_mix(
    corpus: MixedCorpus,
    samples: Sequence[Paths],
    trainer: Trainer,
    sizes: list[int],
    options: CorpusOptions,
) -> tuple[list[Tokenizer], Iterable[MixReport]]:
    """A tokenizer and a report for each size. The reports are computed only if they are read.

    With `samples`, each size gets the shares that make it most even on them.
    """
    if not samples:
        tokenizers = trainer(corpus, sizes)
        return tokenizers, (_report(_Round(corpus, tokenizer, [])) for tokenizer in tokenizers)
    texts = _read_samples(samples, options.encoding)
    searches = [_search_for_parity(corpus, texts, trainer, it, options.progress) for it in sizes]
    return [best.tokenizer for best, _ in searches], starmap(_report, searches)


def _read_samples(samples: Sequence[Paths], encoding: str) -> list[list[str]]:
    """The lines of each translation."""
    if len(samples) < 2:
        raise TokwbError("`parity=` evens out two languages or more; give CORPUS=SAMPLE for each")
    texts = [
        list(filter(str.strip, read_corpus(it, ReadOptions(encoding=encoding)))) for it in samples
    ]
    names = list(map(source_name, samples))
    for name, lines in zip(names, texts, strict=True):
        if not lines:
            raise TokwbError(f"the sample {name} is empty; give a translation of the shared text")
    for name, lines in zip(names, texts, strict=True):
        unequal = (
            f"the sample {name} has {len(lines):,} lines, and {names[0]} has {len(texts[0]):,}"
        )
        if abs(len(lines) - len(texts[0])) > MAX_LINES_APART * len(texts[0]):
            raise TokwbError(
                f"{unequal}, so their costs cannot be compared; give each language's "
                "translation of the same sentences, one a line"
            )
        if len(lines) != len(texts[0]):
            warn(f"{unequal}; unless they say the same, their costs cannot be compared")
    return texts


def _search_for_parity(
    corpus: MixedCorpus, samples: list[list[str]], trainer: Trainer, size: int, progress: Progress
) -> tuple[_Round, list[int]]:
    """The most even round that was found, and the costs with the sources at their own sizes."""

    def attempt(mix: MixedCorpus) -> _Round:
        [tokenizer] = trainer(mix, [size])
        return _Round(mix, tokenizer, [len(tokenizer.encode_flat(lines)[0]) for lines in samples])

    progress("Evening out", 0, MAX_ROUNDS)
    first = best = latest = attempt(corpus)
    ceilings = [(1 + MAX_COST_INCREASE) * cost for cost in first.costs]
    for done in range(1, MAX_ROUNDS):
        progress("Evening out", done, MAX_ROUNDS)
        steps = _steps(latest.costs, [MARGIN * ceiling for ceiling in ceilings])
        if latest is best and max(steps) < CLOSE_ENOUGH * min(steps):
            break
        shares = tuple(map(mul, latest.corpus.fractions(), steps))
        with catch_warnings(action="ignore", category=TokwbWarning):  # the first round gave them
            latest = attempt(replace(corpus, shares=shares))
        if all(map(le, latest.costs, ceilings)) and gini(latest.costs) < gini(best.costs):
            best = latest
    progress("Evening out", MAX_ROUNDS, MAX_ROUNDS)
    best.corpus.warn_of_heavy_weights()
    return best, first.costs


def _steps(costs: list[int], ceilings: list[float]) -> list[float]:
    """What to multiply each share by: (cost / goal) ^ GAIN.

    The goal is the mean cost of the languages that can bear it; for the others, their ceiling.
    """
    mean = geometric_mean(costs)
    bearing = [cost for cost, ceiling in zip(costs, ceilings, strict=True) if ceiling > mean]
    level = geometric_mean(bearing or costs)
    goals = [min(level, ceiling) for ceiling in ceilings]
    steps = [(cost / goal) ** GAIN for cost, goal in zip(costs, goals, strict=True)]
    return [max(1 / MAX_STEP, min(step, MAX_STEP)) for step in steps]


def gini(costs: Sequence[float]) -> float:
    """The mean difference between two costs, over twice the mean cost. Equal costs give 0."""
    count = len(costs)
    # Each cost is added once for every smaller one, and taken away once for every larger.
    differences = sum((2 * rank - (count - 1)) * cost for rank, cost in enumerate(sorted(costs)))
    return differences / (count * sum(costs)) if any(costs) else 0.0


def _report(final: _Round, costs_before: Sequence[int] = ()) -> MixReport:
    corpus, tokenizer, costs = final
    rows = zip_longest(corpus.sources, corpus.fractions(), corpus.weights(), costs_before, costs)
    sources = tuple(
        SourceReport(
            source=source.name,
            bytes=source.size,
            share=share,
            weight=weight,
            bytes_per_token=_bytes_per_token(source.counts.words, tokenizer),
            sample_tokens_before=before,
            sample_tokens=after,
        )
        for source, share, weight, before, after in rows
    )
    if not costs:
        return MixReport(sources=sources)
    return MixReport(sources=sources, gini_before=gini(costs_before), gini=gini(costs))


def _bytes_per_token(words: Words, tokenizer: Tokenizer) -> float:
    size = tokens = 0.0
    for word, count in words.sample(_SAMPLED_WORDS):
        size += count * len(word.encode())
        tokens += count * len(tokenizer.encode(word, prefix_space=False))
    return size / tokens
