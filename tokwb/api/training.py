"""`tokwb.train` and `tokwb.train_from_texts`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.table import DEFAULT_ALGORITHM, chosen_algorithm
from tokwb.api.serving import Serving
from tokwb.api.trainers import check_request, train_sizes
from tokwb.corpus.mixing import Mix, MixedCorpus, corpus_opener, corpus_or_mix, mixed, source_pairs
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.corpus.sources import Corpus
from tokwb.errors import TokwbError, check_range, warn
from tokwb.limits import DEFAULT_MAX_WORDS, MAX_VOCAB_SIZE
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count
from tokwb.text.counts import WordCounts
from tokwb.text.options import TextOptions
from tokwb.tokenizer.protocol import Tokenizer

if TYPE_CHECKING:
    from tokwb.api.loading import Model
    from tokwb.api.mixed_training import MixReport


@overload
def train(
    corpus: Paths | WordCounts | None = ..., *, vocab: int = ..., **options: Any
) -> Tokenizer: ...
@overload
def train(
    corpus: Paths | WordCounts | None = ..., *, vocab: Sequence[int], **options: Any
) -> list[Tokenizer]: ...
def train(  # type: ignore[misc]
    corpus: Paths | WordCounts | None = None,
    *,
    mix: Mix | None = None,
    parity: Mapping[Any, Paths] | Iterable[tuple[Paths | WordCounts, Paths]] | None = None,
    on_mix: "Callable[[MixReport], None] | None" = None,
    algo: str | None = None,
    like: "Model | None" = None,
    vocab: int | Sequence[int] = 32000,
    objective: str | None = None,
    superwords: int = 0,
    engine: str = "native",
    special: Iterable[str] = (),
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
    reserved: int = 0,
    chat_template: StrPath | None = None,
    add_bos: bool = False,
    add_eos: bool = False,
    max_length: int | None = None,
    normalize: str | None = None,
    lowercase: bool = False,
    words: str | None = None,
    digits: int | None = None,
    split_digits: bool = False,
    max_piece_length: int | None = None,
    byte_level: bool = False,
    pattern: str | None = None,
    counts: bool = False,
    min_count: int = 1,
    max_words: int = DEFAULT_MAX_WORDS,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Tokenizer | list[Tokenizer]:
    """Learn a vocabulary from a path, several paths, or the result of `count`.

    Each option is the flag of `tokwb train` that has its name. A list of sizes as `vocab` gives a
    list of tokenizers, in that order. The algorithm is unigram, unless `algo` or `like` names one.

    In place of `corpus`, `mix` maps each source to its share, or `parity` maps each to its sample.
    `on_mix` is then given a report on the sources for each tokenizer.
    """
    several = isinstance(vocab, Sequence) and not isinstance(vocab, str)
    sizes = list(cast(Sequence[int], vocab) if several else [cast(int, vocab)])
    text = TextOptions(
        normalize=normalize,
        lowercase=lowercase,
        words=words,
        digits=digits,
        split_digits=split_digits,
        max_piece_length=max_piece_length,
        byte_level=byte_level,
        pattern=pattern,
    )
    serving = Serving(
        reserved=reserved,
        chat_template=chat_template,
        add_bos=add_bos,
        add_eos=add_eos,
        max_length=max_length,
    )
    special = (*([special] if isinstance(special, str) else special), *serving.reserved_tokens)
    if like is not None or engine != "native":
        serving.refuse_settings("need --engine native, and cannot go with --like")
    open_ = corpus_opener(ReadOptions(**reading), counts, min_count, max_words, scheduler)
    source, samples = _corpus_and_samples(corpus, mix, parity, open_)
    algorithm = chosen_algorithm(DEFAULT_ALGORITHM if algo is None else algo)
    check_range("--superwords", superwords, 0, MAX_VOCAB_SIZE)
    if superwords:
        from tokwb.api.superwords import prepared

        source, text = prepared(source, text, algorithm, like is None and engine == "native")
    if like is not None:
        from tokwb.api.retraining import template_of, train_like

        settled = {"bos": bos, "eos": eos, "pad": pad, "engine": engine != "native"}
        template = template_of(like, algo, text, settled)
        check_request(chosen_algorithm(template.algo), engine, objective, sizes, scheduler)

        def learn(source: Corpus, sizes: list[int]) -> dict[int, Tokenizer]:
            return train_like(
                template, source, sizes, special, objective, max_piece_length, threads, progress
            )
    else:
        check_request(algorithm, engine, objective, sizes, scheduler)
        options = TrainOptions(
            algo=algorithm.name,
            conventions=algorithm.conventions,
            objective="likelihood" if objective is None else objective,
            superwords=superwords,
            rules=text.rules(algorithm.conventions.word_rules, source.counted_rules()),
            special=special,
            bos=bos,
            eos=eos,
            pad=pad,
            threads=thread_count(threads),
        )
        options = serving.completed(options, has_counts=source.counted_rules() is not None)
        if engine == "sentencepiece" and words == "classes" and source.is_all_text():
            raise TokwbError(
                "sentencepiece lets digits join punctuation in text; for --words classes, give it "
                "the counts of `tokwb count`"
            )

        def learn(source: Corpus, sizes: list[int]) -> dict[int, Tokenizer]:
            made = train_sizes(algorithm, engine, source, options, sizes, progress)
            return {size: serving.applied(tokenizer) for size, tokenizer in made.items()}

    if isinstance(source, MixedCorpus):
        from tokwb.api.mixed_training import train_on_mix

        made = train_on_mix(source, samples, learn, sizes, on_mix, progress)
    else:
        made = learn(source, sizes)
    return _as_asked(made, sizes, several)


def _corpus_and_samples(
    corpus: Paths | WordCounts | None,
    mix: Mix | None,
    parity: object,
    open_: Callable[[Any], Corpus],
) -> tuple[Corpus, list[list[str]]]:
    """With `parity`, a mix that has no shares yet, and the lines of each source's sample."""
    if not (pairs := source_pairs(parity, "--parity", "sample")):
        return corpus_or_mix(corpus, mix, open_), []
    if corpus is not None or mix:
        raise TokwbError(
            "--parity finds all the shares; give each source as --parity CORPUS=SAMPLE"
        )
    from tokwb.api.parity import read_samples

    sources, samples = zip(*pairs, strict=True)
    mixture = mixed(sources, open_)
    return mixture, read_samples(samples, mixture.parts[0][1].reading.encoding)


def _as_asked(
    by_size: dict[int, Tokenizer], sizes: list[int], several: bool
) -> Tokenizer | list[Tokenizer]:
    for size, tokenizer in by_size.items():
        if tokenizer.vocab_size < size:
            warn(
                f"the corpus supports only {tokenizer.vocab_size} pieces, not the {size} asked "
                "for; more text would give more"
            )
    return [by_size[size] for size in sizes] if several else by_size[sizes[0]]


@overload
def train_from_texts(texts: Iterable[str], *, vocab: int = ..., **options: Any) -> Tokenizer: ...
@overload
def train_from_texts(
    texts: Iterable[str], *, vocab: Sequence[int], **options: Any
) -> list[Tokenizer]: ...
def train_from_texts(texts: Iterable[str], **options: Any) -> Any:
    """`train` on strings, each one document. They are read once, so a generator will do."""
    if isinstance(texts, str):
        raise TokwbError("expected several texts, but got one string; put it in a list")
    return train(Corpus(texts=texts), **options)  # type: ignore[call-overload]
