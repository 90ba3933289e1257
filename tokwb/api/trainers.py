"""Running an engine's trainer on one corpus, once `train` has settled the options."""

from dataclasses import replace

from tokwb.algorithms.record import Algorithm
from tokwb.algorithms.shared.alphabet import check_size
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.table import titles_of
from tokwb.corpus.sources import Corpus
from tokwb.errors import TokwbError, check_choice
from tokwb.runtime.progress import Progress
from tokwb.tokenizer.making import make_tokenizer
from tokwb.tokenizer.protocol import Tokenizer

ENGINES = ("native", "sentencepiece", "tokenizers")


def check_request(
    algorithm: Algorithm,
    engine: str,
    objective: str | None,
    sizes: list[int],
    scheduler: str | None,
) -> None:
    """Refuse what this algorithm or this engine cannot do."""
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


def train_sizes(
    algorithm: Algorithm,
    engine: str,
    corpus: Corpus,
    options: TrainOptions,
    sizes: list[int],
    progress: Progress,
) -> dict[int, Tokenizer]:
    """A tokenizer of each size, for a request that passed `check_request`."""
    by_size = {sized.vocab: sized for sized in (replace(options, vocab=size) for size in sizes)}
    check_size(by_size[min(sizes)])
    largest_first = [by_size[size] for size in sorted(by_size, reverse=True)]
    if engine == "native":
        trained = _train_native(algorithm, corpus, largest_first, progress)
    else:
        trained = [_train_reference(engine, corpus, largest_first[0], progress)]
    return dict(zip(sorted(by_size, reverse=True), trained, strict=True))


def _train_native(
    algorithm: Algorithm, corpus: Corpus, largest_first: list[TrainOptions], progress: Progress
) -> list[Tokenizer]:
    options = largest_first[0]
    if options.superwords:
        from tokwb.api.superwords import first_stage, second_stage

        largest_first = list(map(first_stage, largest_first))
    counts = corpus.count(options.rules, options.threads, progress)
    vocabularies = algorithm.train(counts, largest_first, progress)
    origin = counts.origin()
    if options.superwords:
        vocabularies = [
            second_stage(it, algorithm, corpus, options, progress) for it in vocabularies
        ]
        origin["superwords"] = options.superwords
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
