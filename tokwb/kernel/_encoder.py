# mypy: disable-error-code="attr-defined,index,no-any-return,untyped-decorator,valid-type"
"""Text to ids: cut it into words, look each up in a cache, and segment only the misses.

No piece can span two characters that stand side by side in no piece. Cutting there cannot change
the ids, whatever the vocabulary, and leaves short words that repeat, even in text without spaces.
"""

from collections.abc import Iterable

import cython
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_XINCREF
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8String, PyUnicode_GetLength
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel.large_pages import LargePages
from cython.cimports.tokwb.kernel.primitives import (
    KEY_BYTES,
    Character,
    Size,
    Text,
    WordKey,
    character_at,
    hash_of,
    key_of,
    prefetch,
    same_key,
)

from tokwb import limits
from tokwb.errors import TokwbError

MAX_TEXT_BYTES = cython.declare(Size, limits.MAX_TEXT_BYTES)
KEPT_TEXT_BYTES = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES)
KEPT_WORD_BYTES = cython.declare(Size, limits.KEPT_WORD_BYTES)
JOIN_BITS = cython.declare(cython.const[cython.int], 20)
CACHE_BITS = cython.declare(cython.const[cython.int], 17)
CACHED_IDS = cython.declare(cython.const[cython.int], 4)
STRIDE = cython.declare(cython.const[cython.int], 1024)  # bytes cut before their words are encoded
WORTH_RELEASING_GIL = cython.declare(cython.const[cython.int], 4096)

CacheEntry = cython.struct(key=WordKey, ids=int32_t[4])  # the ids are padded with -1
Lookup = cython.struct(key=WordKey, entry=cython.pointer[CacheEntry])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def join_bit(before: uint32_t, after: uint32_t) -> uint32_t:
    """No two ASCII pairs share a bit. Others may, which only costs a cut that would be safe."""
    return (before * 6151 + after) & ((1 << JOIN_BITS) - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def joiner_at(text: Text, class_of: Text) -> Character:
    """The character at `text`, as `Joins` knows it."""
    character: Character = character_at(text)
    if class_of:
        character.code = class_of[character.code]
    return character


@cython.final
@cython.cclass
class Joins:
    """The pairs of characters that stand side by side in some piece, as a set of bits.

    With `classes`, a table by code point, `pieces` are spelled in classes, not characters.
    """

    bits: vector[uint8_t]
    classes: bytes
    class_of: Text  # the table, or null

    def __init__(self, pieces: Iterable[bytes], classes: bytes = b"") -> None:
        self.classes = classes
        if classes:
            self.class_of = self.classes
        self.bits.resize(1 << JOIN_BITS >> 3)
        piece: bytes
        for piece in pieces:
            text: Text = piece
            before: Character = character_at(text)
            at: Size = before.size
            while at < len(piece):
                after: Character = character_at(text + at)
                bit: uint32_t = join_bit(before.code, after.code)
                self.bits[bit >> 3] |= 1 << (bit & 7)
                before = after
                at += after.size


@cython.final
@cython.cclass
class Encoder:
    """One thread's encoder. A str that UTF-8 cannot hold raises `UnicodeEncodeError`."""

    segmenter: Segmenter
    joins: Joins
    numbers: list[int]  # one int object for each id, so that lists of ids allocate none
    cache: vector[CacheEntry, LargePages[CacheEntry]]  # a word may be in either of two neighbours

    text: vector[uint8_t]  # texts end to end, then padding
    text_ends: vector[int64_t]
    word_ends: Size[1024]
    lookups: Lookup[1024]
    ids: vector[int32_t]  # only the first `id_count` are in use
    id_count: Size
    had_long_word: cython.bint

    def __init__(self, segmenter: Segmenter, joins: Joins, numbers: list[int]) -> None:
        self.segmenter, self.joins, self.numbers = segmenter, joins, numbers
        self.cache.resize(1 << CACHE_BITS)

    def encode(self, text: object, first_space: cython.bint) -> list[int]:
        self.clear()
        size: Size = self.load(text, first_space)
        if size < WORTH_RELEASING_GIL:
            self.encode_stretch(0, size)
        else:
            with cython.nogil:
                self.encode_stretch(0, size)
        return self.finish(self.ids_as_list(0, self.id_count))

    def encode_words(self, words: Iterable[str]) -> list[int]:
        """Encode words that a model's own rule has cut, and that must not be cut further."""
        self.clear()
        for word in words:
            self.load(word, False)
        start: Size = 0
        with cython.nogil:
            for end in self.text_ends:
                if end > start:
                    self.word_ends[0] = end
                    self.encode_cut_words(start, 1)
                start = end
        return self.finish(self.ids_as_list(0, self.id_count))

    def encode_lists(self, texts: list[str], first_space: cython.bint) -> list[list[int]]:
        self.encode_texts(texts, first_space)
        ends = self.text_ends
        rows = [self.ids_as_list(ends[at - 1] if at else 0, ends[at]) for at in range(len(texts))]
        return self.finish(rows)

    def encode_flat(self, texts: list[str], first_space: cython.bint) -> tuple[bytes, bytes]:
        """The ids as 32-bit numbers, and where those of each text end as 64-bit numbers."""
        self.encode_texts(texts, first_space)
        ids: bytes = cython.cast(cython.p_char, self.ids.data())[: 4 * self.id_count]
        ends: bytes = cython.cast(cython.p_char, self.text_ends.data())[: 8 * self.text_ends.size()]
        return self.finish((ids, ends))

    @cython.cfunc
    @cython.inline
    def finish(self, result: object) -> object:
        """An encoder lives as long as its tokenizer, so it must not keep what a huge text took."""
        if self.had_long_word:
            self.had_long_word = False
            self.segmenter.free_scratch()
        if self.text.size() + self.text_ends.size() > KEPT_TEXT_BYTES:
            self.text.clear()
            self.text.shrink_to_fit()
            self.text_ends.clear()
            self.text_ends.shrink_to_fit()
            self.ids.clear()
            self.ids.shrink_to_fit()
        return result

    @cython.cfunc
    def clear(self) -> cython.int:
        self.text_ends.clear()
        self.id_count = 0
        return 0

    @cython.cfunc
    def load(self, text: object, first_space: cython.bint) -> Size:
        """Append one text to `self.text`, and return where it ends."""
        too_long: cython.bint = PyUnicode_GetLength(text) > MAX_TEXT_BYTES  # known without a copy
        utf8: bytes = b"" if too_long else PyUnicode_AsUTF8String(text)
        if too_long or len(utf8) > MAX_TEXT_BYTES:
            raise TokwbError(f"a text is over {MAX_TEXT_BYTES >> 30} GiB, the limit; split it")
        start: Size = 0 if self.text_ends.empty() else self.text_ends.back()
        space: Size = first_space and len(utf8) > 0
        end: Size = start + space + len(utf8)
        if cython.cast(Size, self.text.size()) < end + KEY_BYTES:
            self.text.resize(end + KEY_BYTES)
        self.text[start] = ord(" ")
        memcpy(self.text.data() + start + space, cython.cast(cython.p_char, utf8), len(utf8))
        self.text_ends.push_back(end)
        return end

    @cython.cfunc
    def encode_texts(self, texts: list[str], first_space: cython.bint) -> cython.int:
        """Afterwards `text_ends` counts ids, not bytes."""
        self.clear()
        for text in texts:
            self.load(text, first_space)
        start: Size = 0
        with cython.nogil:
            for at in range(self.text_ends.size()):
                self.encode_stretch(start, self.text_ends[at])
                start, self.text_ends[at] = self.text_ends[at], self.id_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_stretch(self, start: Size, end: Size) -> cython.int:
        """Everything before `start` is encoded, and everything before `at` is cut."""
        text: Text = self.text.data()
        bits: Text = self.joins.bits.data()
        class_of: Text = self.joins.class_of
        if start == end:
            return 0
        before: Character = joiner_at(text + start, class_of)
        at: Size = start + before.size
        while start < end:
            stop: Size = min(end, at + STRIDE - 1)
            words: Size = 0
            while at < stop:
                after: Character = joiner_at(text + at, class_of)
                bit: uint32_t = join_bit(before.code, after.code)
                # Always write the end, and keep it only at a cut: there is no branch to mispredict.
                self.word_ends[words] = at
                words += ~bits[bit >> 3] >> (bit & 7) & 1
                before = after
                at += after.size
            self.word_ends[words] = end
            words += at == end
            if words:
                self.encode_cut_words(start, words)
                start = self.word_ends[words - 1]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_cut_words(self, first: Size, words: Size) -> cython.int:
        """Encode from `first` through the first few `word_ends`."""
        text: Text = self.text.data()
        room: Size = self.id_count + self.word_ends[words - 1] - first + CACHED_IDS
        if cython.cast(Size, self.ids.size()) < room:
            self.ids.resize(room)
        self.start_lookups(first, words)
        out: cython.pointer[int32_t] = self.ids.data() + self.id_count
        start: Size = first
        for word in range(words):
            size: Size = self.word_ends[word] - start
            entry: cython.pointer[CacheEntry] = self.lookups[word].entry
            entry += same_key(entry[1].key, self.lookups[word].key)
            if same_key(entry.key, self.lookups[word].key) and size <= KEY_BYTES:
                memcpy(out, entry.ids, cython.sizeof(entry.ids))
                out += 1 + (entry.ids[1] >= 0) + (entry.ids[2] >= 0) + (entry.ids[3] >= 0)
            else:
                out += self.segment_miss(text + start, size, self.lookups[word], out)
            start += size
        self.id_count = out - self.ids.data()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start_lookups(self, start: Size, words: Size) -> cython.void:
        """Ask memory for every word's cache entry at once, so that the waits overlap."""
        text: Text = self.text.data()
        cache: cython.pointer[CacheEntry] = self.cache.data()
        for word in range(words):
            key: WordKey = key_of(text + start, self.word_ends[word] - start)
            entry: cython.pointer[CacheEntry] = cache + 2 * (hash_of(key) >> 65 - CACHE_BITS)
            prefetch(entry)
            self.lookups[word] = Lookup(key, entry)
            start = self.word_ends[word]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def segment_miss(
        self,
        word: Text,
        size: Size,
        lookup: Lookup,
        out: cython.pointer[int32_t],
    ) -> Size:
        """Write the word's ids to `out`, cache them if they fit, and return how many they are."""
        self.segmenter.segment(word, size)
        self.had_long_word |= size > KEPT_WORD_BYTES
        count: Size = self.segmenter.ids.size()
        memcpy(out, self.segmenter.ids.data(), count * cython.sizeof(int32_t))
        if size <= KEY_BYTES and count <= CACHED_IDS:
            lookup.entry[1] = lookup.entry[0]
            lookup.entry.key = lookup.key
            for at in range(CACHED_IDS):
                lookup.entry.ids[at] = out[at] if at < count else -1
        return count

    @cython.cfunc
    def ids_as_list(self, start: Size, end: Size) -> list[int]:
        ids: list[int] = PyList_New(end - start)
        items: cython.pointer[cython.pointer[PyObject]] = PySequence_Fast_ITEMS(ids)
        numbers: cython.pointer[cython.pointer[PyObject]] = PySequence_Fast_ITEMS(self.numbers)
        for at in range(end - start):
            items[at] = numbers[self.ids[start + at]]
            prefetch(items[at])
        for at in range(end - start):
            Py_XINCREF(items[at])
        return ids
