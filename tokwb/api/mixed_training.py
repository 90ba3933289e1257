"""Training on a mix, and the report of what each source put in and gets out."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tokwb.api.parity import Trial, gini, search_for_parity
from tokwb.corpus.mixing import MixedCorpus
from tokwb.corpus.sources import Corpus
from tokwb.runtime.progress import Progress
from tokwb.text.counts import Words
from tokwb.tokenizer.protocol import Tokenizer

_SAMPLED_WORDS = 5000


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


Learn = Callable[[Corpus, list[int]], dict[int, Tokenizer]]
"""From a corpus and some sizes to a tokenizer of each size."""


def train_on_mix(
    corpus: MixedCorpus,
    samples: list[list[str]],
    learn: Learn,
    sizes: list[int],
    on_mix: Callable[[MixReport], None] | None,
    progress: Progress,
) -> dict[int, Tokenizer]:
    """With `samples`, each size gets the shares that make it most even on them."""
    if samples:
        found = {size: _evened_out(corpus, samples, learn, size, progress) for size in set(sizes)}
        if on_mix:
            for size in sizes:
                on_mix(_parity_report(*found[size]))
        return {size: after.tokenizer for size, (_, after) in found.items()}
    tokenizers = learn(corpus, sizes)
    if on_mix:
        for size in sizes:
            on_mix(_mix_report(corpus, tokenizers[size]))
    return tokenizers


def _evened_out(
    corpus: MixedCorpus, samples: list[list[str]], learn: Learn, size: int, progress: Progress
) -> tuple[Trial, Trial]:
    before, after = search_for_parity(
        corpus, samples, lambda mix: learn(mix, [size])[size], progress
    )
    after.corpus.warn_of_heavy_weights()
    return before, after


def _mix_report(corpus: MixedCorpus, tokenizer: Tokenizer) -> MixReport:
    rows = zip(corpus.sources, corpus.fractions(), corpus.weights(), strict=True)
    return MixReport(
        sources=tuple(
            SourceReport(
                source=source.name,
                bytes=source.size,
                share=share,
                weight=weight,
                bytes_per_token=_bytes_per_token(source.counts.words, tokenizer),
            )
            for source, share, weight in rows
        )
    )


def _parity_report(before: Trial, after: Trial) -> MixReport:
    sources = _mix_report(after.corpus, after.tokenizer).sources
    return MixReport(
        sources=tuple(
            replace(source, sample_tokens_before=old, sample_tokens=new)
            for source, old, new in zip(sources, before.costs, after.costs, strict=True)
        ),
        gini_before=gini(before.costs),
        gini=gini(after.costs),
    )


def _bytes_per_token(words: Words, tokenizer: Tokenizer) -> float:
    size = tokens = 0.0
    for word, count in words.sample(_SAMPLED_WORDS):
        size += count * len(word.encode())
        tokens += count * len(tokenizer.encode(word, prefix_space=False))
    return size / tokens
