"""The words of `resize` with `add_words`: reading them, and checking that each is one token."""

import os
from collections.abc import Iterable

from tokwb.algorithms.shared.options import NEVER_LEARNED
from tokwb.corpus.documents import read_corpus
from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import BOM, display_name
from tokwb.errors import TokwbError
from tokwb.limits import MAX_ADDED_WORD_CHARACTERS, MAX_WORD_LIST_BYTES
from tokwb.runtime.files import StrPath
from tokwb.text.normalizing import check_text
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

_SHOWN_FAILURES = 5
_LIMIT = "the limit for a list of words; to learn from text, give it as the corpus, with `vocab=`"


def read_words(source: StrPath | Iterable[str], options: ReadOptions) -> list[str]:
    """The distinct words of a file that has one a line, or of a list, in their order."""
    name, words, size = "`add_words=`", dict[str, None](), 0
    if isinstance(source, str | os.PathLike):
        name, source = display_name(source), read_corpus(source, options)
    for number, line in enumerate(source, 1):
        check_text(line, place := f"{name}, line {number},")
        word = line.removeprefix(BOM).strip()
        if len(word.split()) > 1:
            raise TokwbError(f"{place} has several words, {word[:60]!r}; give one word a line")
        if len(word) > MAX_ADDED_WORD_CHARACTERS:
            raise TokwbError(f"{place} is over {MAX_ADDED_WORD_CHARACTERS} characters, {_LIMIT}")
        if not set(word).isdisjoint(NEVER_LEARNED):
            raise TokwbError(f"{place} has U+2581 or NUL; write {word!r} as it stands in text")
        if (size := size + len(line.encode()) + 1) > MAX_WORD_LIST_BYTES:
            raise TokwbError(f"{name} is over {MAX_WORD_LIST_BYTES >> 20} MiB, {_LIMIT}")
        words[word] = None
    if not any(words):
        raise TokwbError(f"there are no words in {name}; give one word a line")
    return list(filter(None, words))


def word_ids(words: list[str], tokenizer: Tokenizer, name: str) -> set[int]:
    """The one ordinary token of each word after a space, by the tokenizer's own library."""
    ids, failures, kinds = set(), [], tokenizer.vocabulary.kinds
    for word in words:
        split = tokenizer.encode(f" {word}", prefix_space=False, allow_special=True)
        ids.update(split)
        if [kinds[id_] for id_ in split] != [Kind.TEXT]:
            pieces = " ".join(map(tokenizer.shown_piece, split))
            failures.append(f"{word!r} gives {pieces or 'no token'}")
    if failures:
        raise TokwbError(
            f"{name} cannot make one token of {len(failures):,} of the words, whatever its pieces: "
            f"{'; '.join(failures[:_SHOWN_FAILURES])}. Its pipeline cuts or drops them first. "
            "List their parts instead, or add them with `special=`"
        )
    return ids
