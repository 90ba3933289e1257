"""`tokwb.resize`: grow a vocabulary on new text, shrink it to what a text needs, or add tokens."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Unpack

from tokwb.algorithms.shared.phrases import has_phrases
from tokwb.api.loading import Model, load
from tokwb.corpus.line_sample import sampled_lines, sampling, shows_text
from tokwb.corpus.mixing import Mix, MixedCorpus, corpus_opener, corpus_or_mix
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.corpus.sources import Corpus
from tokwb.errors import TokwbError, check_range, warn
from tokwb.interchange.editing.editor import Editor
from tokwb.interchange.editing.operations import Reshaper, with_special
from tokwb.limits import DEFAULT_MAX_WORDS, MAX_VOCAB_SIZE
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import thread_count
from tokwb.text.counts import WordCounts, Words
from tokwb.text.foreign_rules import ForeignRules
from tokwb.tokenizer.protocol import Tokenizer


@dataclass(frozen=True, kw_only=True)
class Resized:
    """What `resize` made."""

    tokenizer: Tokenizer
    id_map: tuple[int | None, ...] = field(repr=False)
    """For each old id its new one, or None if its piece was dropped. Kept ids stay in order."""
    old_ids: tuple[tuple[int, ...], ...] = field(default=(), repr=False)
    """For each new id: its old id alone, or for a new token, the old ids that spelled it."""


def resize(
    model: Model,
    corpus: Paths | WordCounts = (),
    *,
    mix: Mix | None = None,
    vocab: int | None = None,
    special: Iterable[str] = (),
    counts: bool = False,
    min_count: int = 1,
    max_words: int = DEFAULT_MAX_WORDS,
    threads: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Resized:
    """Bring a BPE, unigram or WordPiece tokenizer to `vocab` ids in all, and keep its pipeline.

    Growing learns new pieces from the corpus, and keeps every old id. Shrinking drops the pieces
    that the corpus needs least. `special` adds special tokens, and needs neither a corpus nor
    `vocab`. The other options say how to read the corpus, as for `train`.
    """
    tokens = [special] if isinstance(special, str) else list(special)
    threads = thread_count(threads)
    open_ = corpus_opener(ReadOptions(**reading), counts, min_count, max_words, scheduler)
    source = corpus_or_mix(corpus, mix, open_)
    _check_request(source, vocab, tokens)
    old = load(model)
    new = with_special(old, tokens)
    old_ids: list[tuple[int, ...]] = [(id_,) for id_ in range(old.vocab_size)]
    for id_ in range(old.vocab_size, new.vocab_size):
        old_ids.append(tuple(old.encode(new.piece(id_), prefix_space=False)))
    if vocab is None:
        return Resized(tokenizer=new, id_map=tuple(range(old.vocab_size)), old_ids=tuple(old_ids))

    reshaper = Reshaper(new, threads, progress)
    grows = vocab > new.vocab_size
    if not grows:
        reshaper.check_can_shrink_to(vocab)
    if grows:
        edit = reshaper.grown(source.count(reshaper.editor.word_rules(), threads, progress), vocab)
    else:
        edit = reshaper.shrunk(_counts_of_uses(reshaper.editor, source, threads, progress), vocab)
    if len(edit.vocabulary) < vocab:
        warn(
            f"the corpus supports only {len(edit.vocabulary) - new.vocab_size} new pieces, not the "
            f"{vocab - new.vocab_size} asked for; more text would give more"
        )
    splits = reshaper.old_splits(edit)
    return Resized(
        tokenizer=reshaper.editor.rebuilt(edit),
        id_map=tuple(map(edit.new_ids().get, range(old.vocab_size))),
        old_ids=tuple(sum((old_ids[id_] for id_ in split), ()) for split in splits),
    )


def _counts_of_uses(editor: Editor, corpus: Corpus, threads: int, progress: Progress) -> WordCounts:
    """The corpus's words; or a sample of its lines, if there are pieces that no word can hold."""
    rules = editor.word_rules()
    if isinstance(rules, ForeignRules) or not has_phrases(editor.vocabulary):
        return corpus.count(rules, threads, progress)
    if not shows_text(corpus):
        warn(
            f"{editor.source.name} has pieces that span words, and counts hold no phrases, so "
            "those pieces go first; give the text itself, without --counts or --scheduler"
        )
        return corpus.count(rules, threads, progress)
    corpus = sampling(corpus)
    counted, lines = corpus.count(rules, threads, progress), sampled_lines(corpus)
    return replace(counted, words=Words.of(list(lines), lines.values()))


def _check_request(corpus: Corpus, vocab: int | None, special: list[str]) -> None:
    has_text = bool(corpus.files or corpus.texts or corpus.counted is not None)
    has_text |= isinstance(corpus, MixedCorpus)
    if vocab is not None:
        check_range("--vocab", vocab, 1, MAX_VOCAB_SIZE)
        if not has_text:
            raise TokwbError("--vocab needs text, which decides the pieces; give a file")
    elif has_text:
        raise TokwbError("say how many pieces the text should lead to, such as --vocab 32000")
    elif not special:
        raise TokwbError("there is nothing to change; give --vocab and a file, or --special")
