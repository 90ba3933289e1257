"""`tokwb.resize`: grow a vocabulary on new text, or shrink it to what a text needs."""

from dataclasses import dataclass, field, replace
from typing import Unpack

from tokwb.algorithms.record import Resizing
from tokwb.algorithms.shared.editing import essential_ids, keeping, renumbering
from tokwb.algorithms.shared.shrinking import most_needed
from tokwb.algorithms.table import algorithm_of, titles_of
from tokwb.api.loading import Model, load
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.corpus.sources import corpus_of
from tokwb.errors import TokwbError, check_range, warn
from tokwb.interchange.importing import to_native
from tokwb.limits import DEFAULT_MAX_WORDS, MAX_VOCAB_SIZE
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count
from tokwb.text.counts import WordCounts
from tokwb.tokenizer.making import make_tokenizer
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Vocabulary


@dataclass(frozen=True, kw_only=True)
class Resized:
    """What `resize` made."""

    tokenizer: Tokenizer
    id_map: tuple[int | None, ...] = field(repr=False)
    """For each old id its new one, or None if its piece was dropped. Kept ids stay in order."""


def resize(
    model: Model,
    corpus: Paths | WordCounts,
    *,
    vocab: int,
    counts: bool = False,
    min_count: int = 1,
    max_words: int = DEFAULT_MAX_WORDS,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Resized:
    """Bring a BPE or unigram model to `vocab` pieces in all.

    Growing learns new pieces from the corpus, and keeps every old id. Shrinking drops the pieces
    that the corpus needs least. The other options say how to read the corpus, as for `train`.
    """
    check_range("--vocab", vocab, 1, MAX_VOCAB_SIZE)
    threads = thread_count(threads)
    source = corpus_of(corpus, ReadOptions(**reading), counts, min_count, max_words, scheduler)
    old, resizing = _resizable(load(model), vocab)
    counted = source.count(old.rules, threads, progress)
    kept = set(range(len(old)))
    if vocab > len(old):
        new = resizing.grow(old, counted, vocab, threads, progress)
    else:
        graph = resizing.piece_graph(old)
        kept = most_needed(old, graph, counted.words, vocab, essential_ids(old), progress)
        new = keeping(old, kept)
    if len(new) < vocab:
        warn(
            f"the corpus supports only {len(new) - len(old)} new pieces, not the "
            f"{vocab - len(old)} asked for; more text would give more"
        )
    new = replace(new, origin={**counted.origin(), "resized_from": len(old)})
    return Resized(
        tokenizer=make_tokenizer(new, f"{new.algo}-{len(new)}"),
        id_map=tuple(map(renumbering(kept).get, range(len(old)))),
    )


def _resizable(tokenizer: Tokenizer, size: int) -> tuple[Vocabulary, Resizing]:
    if (resizing := algorithm_of(tokenizer.algo).resizing) is None:
        raise TokwbError(
            f"only {titles_of(lambda entry: entry.resizing)} models can be resized, and "
            f"{tokenizer.name} is {tokenizer.algo}; train a new model of the size that you need"
        )
    vocabulary = to_native(tokenizer).vocabulary
    if size < (least := len(essential_ids(vocabulary))):
        raise TokwbError(
            f"--vocab {size} is too small: {tokenizer.name} must keep {least} bytes, basic "
            f"characters and reserved tokens. Use --vocab {least} or more"
        )
    return vocabulary, resizing()
