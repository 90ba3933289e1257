# mypy: disable-error-code="attr-defined,has-type,index,misc,no-any-return,operator"
# mypy: disable-error-code="untyped-decorator,valid-type"
"""Passes over counted words, in the form of `text.counts.Words`: text, ends and counts.

All but `shown_rows` release the GIL, so threads run them side by side on different shards.
"""

from array import array
from collections.abc import Callable

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libcpp.string import string, to_string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.corpus.word_lists import (
    WordList,
    append_word,
    as_fields,
    comes_before,
)
from cython.cimports.tokwb.kernel._scanner import Scanner
from cython.cimports.tokwb.kernel.primitives import (
    PADDING,
    Character,
    Size,
    Text,
    Word,
    character_at,
    hash_of_word,
    key_of,
)

Fields = tuple[bytes, "array[int]", "array[int]"]

NOT_ASKED = cython.declare(cython.const[uint8_t], 0)
AS_ITSELF = cython.declare(cython.const[uint8_t], 1)
ESCAPED = cython.declare(cython.const[uint8_t], 2)


@cython.final
@cython.cclass
class WordReader:
    """Goes through words in order. `word` and `count` are the current one's."""

    padded: bytes
    text: Text
    ends: cython.const[uint32_t][::1]
    counts: cython.const[int64_t][::1]
    read: Size
    word: Word
    count: int64_t

    def __init__(self, words: object) -> None:
        text, self.ends, self.counts = words
        self.padded = text + bytes(PADDING)
        self.text = self.padded

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def advance(self) -> cython.bint:
        """Move to the next word, and say whether there is one."""
        if self.read == self.ends.shape[0]:
            return False
        start: Size = self.ends[self.read - 1] if self.read else 0
        self.word = Word(self.text + start, self.ends[self.read] - start)
        self.count = self.counts[self.read]
        self.read += 1
        return True


def respell(words: object, scanner: Scanner) -> Fields:
    """The words as a vocabulary spells them. Some may come out equal, or empty."""
    reader: WordReader = WordReader(words)
    spelled = cython.declare(WordList)
    scratch = cython.declare(vector[uint8_t])
    with cython.nogil:
        while reader.advance():
            scratch.resize(reader.word.size + 2)
            word: Word = scanner.spelled(reader.word, scratch.data())
            append_word(cython.address(spelled), word.text, word.size, reader.count)
    return as_fields(cython.address(spelled))


def split_by_hash(words: object, longest: Size, shards: uint32_t) -> list[Fields]:
    """Deal the words out, after cutting those of over `longest` bytes and dropping empty ones.

    A word goes to the shard `hash % shards`, which is the same in every process.
    """
    reader: WordReader = WordReader(words)
    parts = cython.declare(vector[WordList])
    parts.resize(shards)
    with cython.nogil:
        while reader.advance():
            rest: Word = reader.word
            while rest.size:
                size: Size = min(rest.size, longest)
                while size < rest.size and rest.text[size] & 0xC0 == 0x80:  # inside a character
                    size -= 1
                mixed: uint64_t = hash_of_word(key_of(rest.text, size), rest.text, size)
                shard: uint32_t = cython.cast(uint32_t, mixed >> 32) % shards
                append_word(cython.address(parts[shard]), rest.text, size, reader.count)
                rest = Word(rest.text + size, rest.size - size)
    return [as_fields(cython.address(parts[shard])) for shard in range(shards)]


def merge_ranked(some: object, others: object) -> Fields:
    """One ranked list from two that share no word: the merge step of a merge sort."""
    one: WordReader = WordReader(some)
    other: WordReader = WordReader(others)
    merged = cython.declare(WordList)
    merged.text.reserve(len(one.padded) + len(other.padded))
    merged.ends.reserve(one.ends.shape[0] + other.ends.shape[0])
    merged.counts.reserve(merged.ends.capacity())
    out = cython.address(merged)
    with cython.nogil:
        has_one, has_other = one.advance(), other.advance()
        while has_one or has_other:
            if has_one and (not has_other or ranks_higher(one, other)):
                append_word(out, one.word.text, one.word.size, one.count)
                has_one = one.advance()
            else:
                append_word(out, other.word.text, other.word.size, other.count)
                has_other = other.advance()
    return as_fields(out)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ranks_higher(one: WordReader, other: WordReader) -> cython.bint:
    if one.count != other.count:
        return one.count > other.count
    return comes_before(one.word.text, one.word.size, other.word.text, other.word.size)


def shown_rows(words: object, show: Callable[[bytes], str]) -> bytes:
    """A line of `show(word)`, a tab and the count, for each word.

    `show` is slow, so it is asked once about each character, and then only about words with one
    that it would change.
    """
    reader: WordReader = WordReader(words)
    verdicts = cython.declare(vector[uint8_t])  # by code point
    verdicts.resize(0x110000, NOT_ASKED)
    verdicts[ord(" ")] = AS_ITSELF
    verdicts[ord("<")] = ESCAPED  # depending on what follows it
    rows = cython.declare(string)
    while reader.advance():
        word: Word = reader.word
        if needs_no_escape(word, verdicts.data(), show):
            for at in range(word.size):
                rows.push_back(ord("_") if word.text[at] == ord(" ") else word.text[at])
        else:
            shown: bytes = show(word.text[: word.size]).encode()
            rows.append(shown, len(shown))
        rows.push_back(ord("\t"))
        rows.append(to_string(cython.cast(cython.longlong, reader.count)))
        rows.push_back(ord("\n"))
    return rows


@cython.cfunc
def needs_no_escape(word: Word, verdicts: cython.pointer[uint8_t], show: object) -> cython.bint:
    at: Size = 0
    while at < word.size:
        character: Character = character_at(word.text + at)
        if verdicts[character.code] == NOT_ASKED:
            alone: bytes = word.text[at : at + character.size]
            verdicts[character.code] = AS_ITSELF if show(alone).encode() == alone else ESCAPED
        if verdicts[character.code] == ESCAPED:
            return False
        at += character.size
    return True
