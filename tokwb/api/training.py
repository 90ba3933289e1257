"""`tokwb.count`, `tokwb.train` and `tokwb.train_from_texts`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

from tokwb.algorithms.record import Algorithm
from tokwb.algorithms.shared.alphabet import check_size
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.table import BPE, DEFAULT_ALGORITHM, chosen_algorithm, titles_of
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.corpus.sources import Corpus, corpus_of
from tokwb.errors import TokwbError, check_choice, warn
from tokwb.limits import DEFAULT_MAX_WORDS
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count
from tokwb.text.counts import WordCounts
from tokwb.text.options import TextOptions
from tokwb.tokenizer.making import make_tokenizer
from tokwb.tokenizer.protocol import Tokenizer

if TYPE_CHECKING:
    from tokwb.api.loading import Model

ENGINES = ("native", "sentencepiece", "tokenizers")


def count(
    corpus: Paths | WordCounts,
    *,
    algo: str = DEFAULT_ALGORITHM,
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
) -> WordCounts:
    """Count the words of a corpus, to `train` from many times. The options are those of `train`."""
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
    algorithm = BPE if algo == DEFAULT_ALGORITHM else chosen_algorithm(algo)  # it has more rules
    rules = text.rules(algorithm.conventions.word_rules)
    source = corpus_of(corpus, ReadOptions(**reading), counts, min_count, max_words, scheduler)
    return source.count(rules, thread_count(threads), progress)


@overload
def train(corpus: Paths | WordCounts, *, vocab: int = ..., **options: Any) -> Tokenizer: ...
@overload
def train(
    corpus: Paths | WordCounts, *, vocab: Sequence[int], **options: Any
) -> list[Tokenizer]: ...
def train(  # type: ignore[misc]
    corpus: Paths | WordCounts,
    *,
    algo: str | None = None,
    like: "Model | None" = None,
    vocab: int | Sequence[int] = 32000,
    objective: str | None = None,
    engine: str = "native",
    special: Iterable[str] = (),
    bos: str | None = None,
    eos: str | None = None,
    pad: str | None = None,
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
    special = (special,) if isinstance(special, str) else tuple(special)
    if like is not None:
        from tokwb.api.retraining import template_of, train_like

        settled = {"bos": bos, "eos": eos, "pad": pad, "engine": engine != "native"}
        template = template_of(like, algo, text, settled)
        _check_request(chosen_algorithm(template.algo), engine, objective, sizes, scheduler)
        source = corpus_of(corpus, ReadOptions(**reading), counts, min_count, max_words, scheduler)
        made = train_like(
            template, source, sizes, special, objective, max_piece_length, threads, progress
        )
        return _as_asked(made, sizes, several)
    algorithm = chosen_algorithm(DEFAULT_ALGORITHM if algo is None else algo)
    _check_request(algorithm, engine, objective, sizes, scheduler)
    options = TrainOptions(
        algo=algorithm.name,
        conventions=algorithm.conventions,
        objective="likelihood" if objective is None else objective,
        rules=text.rules(algorithm.conventions.word_rules),
        special=special,
        bos=bos,
        eos=eos,
        pad=pad,
        threads=thread_count(threads),
    )
    by_size = {sized.vocab: sized for sized in (replace(options, vocab=size) for size in sizes)}
    check_size(by_size[min(sizes)])
    largest_first = [by_size[size] for size in sorted(by_size, reverse=True)]
    source = corpus_of(corpus, ReadOptions(**reading), counts, min_count, max_words, scheduler)
    if engine == "native":
        trained = _train_native(algorithm, source, largest_first, progress)
    else:
        trained = [_train_reference(engine, source, largest_first[0], progress)]
    tokenizers = dict(zip(sorted(by_size, reverse=True), trained, strict=True))
    return _as_asked(tokenizers, sizes, several)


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


def _check_request(
    algorithm: Algorithm,
    engine: str,
    objective: str | None,
    sizes: list[int],
    scheduler: str | None,
) -> None:
    check_choice("--engine", engine, ENGINES)
    if not sizes:
        raise TokwbError("--vocab names no size; give one, such as 32000")
    if objective is not None:
        if not algorithm.objectives:
            raise TokwbError(
                f"--objective is for --algo {titles_of(lambda entry: entry.objectives)}; "
                f"{algorithm.name} has none, so leave it out"
            )
        check_choice("--objective", objective, algorithm.objectives)
    if engine == "native":
        return
    if objective not in (None, "likelihood"):
        raise TokwbError(f"--objective {objective} needs --engine native")
    if len(sizes) > 1:
        raise TokwbError(f"several sizes need --engine native; run {engine} once for each")
    if scheduler is not None:
        raise TokwbError("--scheduler needs --engine native; or give this engine a file of counts")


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


def _train_native(
    algorithm: Algorithm, corpus: Corpus, largest_first: list[TrainOptions], progress: Progress
) -> list[Tokenizer]:
    options = largest_first[0]
    counts = corpus.count(options.rules, options.threads, progress)
    vocabularies = algorithm.train(counts, largest_first, progress)
    origin = counts.origin()
    if options.objective != "likelihood":
        origin["objective"] = options.objective
    return [
        make_tokenizer(replace(vocabulary, origin=origin), f"{options.algo}-{len(vocabulary)}")
        for vocabulary in vocabularies
    ]


def _train_reference(
    engine: str, corpus: Corpus, options: TrainOptions, progress: Progress
) -> Tokenizer:
    if engine == "sentencepiece":
        from tokwb.engines.sentencepiece_trainer import train_with_sentencepiece

        return train_with_sentencepiece(corpus, options, progress)
    from tokwb.engines.tokenizers_trainer import train_with_tokenizers

    return train_with_tokenizers(corpus, options, progress)
