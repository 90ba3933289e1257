"""`train --superwords`: what it cannot go with, and its second stage."""

from collections.abc import Iterator
from dataclasses import replace

from tokwb.algorithms.record import Algorithm
from tokwb.algorithms.shared.alphabet import least_size
from tokwb.algorithms.shared.options import TrainOptions
from tokwb.algorithms.shared.phrases import Phrase
from tokwb.algorithms.superwords import frequent_phrases
from tokwb.algorithms.table import titles_of
from tokwb.corpus.line_sample import sampled_lines, sampling, shows_text
from tokwb.corpus.sources import Corpus
from tokwb.errors import TokwbError
from tokwb.runtime.progress import Progress
from tokwb.text.options import TextOptions
from tokwb.tokenizer.making import trusting_tokenizer
from tokwb.vocabulary import Vocabulary


def prepared(
    corpus: Corpus, text: TextOptions, algorithm: Algorithm, is_native: bool
) -> tuple[Corpus, TextOptions]:
    """The corpus and the text options to train superwords with, or an error that says why not."""
    if not is_native:
        raise TokwbError("--superwords needs --engine native, and cannot go with --like")
    if not algorithm.superwords:
        raise TokwbError(
            f"--superwords is for {titles_of(lambda entry: entry.superwords)}; "
            f"{algorithm.title} cuts text into words before it encodes"
        )
    if text.pattern is not None:
        raise TokwbError(
            "a --pattern cuts text into words before it is encoded, so no piece could span two; "
            "with --superwords, leave it out or give --words"
        )
    if not shows_text(corpus):
        raise TokwbError(
            "--superwords learns from running text, and counts hold no phrases; give the text "
            "itself, without --counts or --scheduler"
        )
    if text.byte_level:  # in place of the default pattern
        text = replace(text, words=text.words or "classes")
    return sampling(corpus), text


def first_stage(options: TrainOptions) -> TrainOptions:
    """The options for the pieces that stay within words."""
    least = least_size(options)
    if options.vocab - options.superwords < least:
        raise TokwbError(
            f"--superwords {options.superwords} is too many for --vocab {options.vocab}, which "
            f"counts them, and {least} basic pieces and reserved tokens besides. "
            f"Use --superwords {options.vocab - least} or fewer"
        )
    return replace(options, vocab=options.vocab - options.superwords)


def second_stage(
    old: Vocabulary, algorithm: Algorithm, corpus: Corpus, options: TrainOptions, progress: Progress
) -> Vocabulary:
    """Add the superwords, from the lines that `corpus` kept when it was counted."""
    lines = sampled_lines(corpus)
    # The lines are normalised already, and have their first spaces.
    as_given = replace(old.rules, normalize="none", lowercase=False, first_space=False)
    tokenizer = trusting_tokenizer(replace(old, rules=as_given), "the first stage")
    ids, offsets = tokenizer.encode_flat(map(bytes.decode, lines), threads=options.threads)

    def phrases() -> Iterator[Phrase]:
        for done, phrase in enumerate(frequent_phrases(old, ids, offsets, [*lines.values()]), 1):
            if done % 256 == 0 or done == options.superwords:
                progress("Joining words", min(done, options.superwords), options.superwords)
            yield phrase

    assert algorithm.superwords
    return algorithm.superwords()(old, phrases(), options.superwords)
