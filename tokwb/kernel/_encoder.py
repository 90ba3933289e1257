# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""Text to ids: cut it into words, look each up in a cache, and segment only the misses."""

from collections.abc import Iterable, Sequence

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_XINCREF
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8String, PyUnicode_GetLength
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel import word_cache as cache
from cython.cimports.tokwb.kernel._scanner import MOST_WORDS, Scanner, Word
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel.large_pages import LargePages
from cython.cimports.tokwb.kernel.primitives import (
    KEY_BYTES,
    NEW_DOCUMENT,
    PADDING,
    Size,
    Text,
    WordKey,
    key_of,
    prefetch,
    same_key,
)
from cython.cimports.tokwb.kernel.utf8_lines import find, is_utf8
from cython.cimports.tokwb.kernel.word_cache import Entry, LongCache, LongSlot

from tokwb import limits
from tokwb.errors import TokwbError

MAX_TEXT_BYTES = cython.declare(Size, limits.MAX_TEXT_BYTES)
KEPT_TEXT_BYTES = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES)
KEPT_WORD_BYTES = cython.declare(Size, limits.KEPT_WORD_BYTES)
WORTH_RELEASING_GIL = cython.declare(cython.const[cython.int], 4096)
FILLING_PIECES = cython.declare(cython.const[cython.int], 1 << 15)

Lookup = cython.struct(key=WordKey, entries=cython.pointer[Entry])


@cython.final
@cython.cclass
class Encoder:
    """One thread's encoder. A str that UTF-8 cannot hold raises `UnicodeEncodeError`."""

    scanner: Scanner
    segmenter: Segmenter
    numbers: list[int]  # one int object for each id, so that lists of ids allocate none
    short_cache: vector[Entry, LargePages[Entry]]
    short_bits: cython.int  # the logarithm of its size
    long_cache: LongCache
    pieces: bytes  # the first of the vocabulary's, with 0xFF between them, then padding
    bytes_until_filled: Size  # of text; at 0 or below the short cache has its full size

    text: vector[uint8_t]  # texts end to end, then padding
    text_ends: vector[int64_t]
    word_ends: Size[MOST_WORDS]
    lookups: Lookup[MOST_WORDS]
    spelling: vector[uint8_t]
    ids: vector[int32_t]  # only the first `id_count` are in use
    id_count: Size

    def __init__(
        self, scanner: Scanner, segmenter: Segmenter, numbers: list[int], pieces: Sequence[bytes]
    ) -> None:
        self.scanner, self.segmenter, self.numbers = scanner, segmenter, numbers
        self.pieces = b"\xff".join([*pieces[:FILLING_PIECES], bytes(PADDING)])
        self.bytes_until_filled = len(self.pieces)
        self.short_bits = cache.FIRST_BITS
        self.short_cache.resize(1 << self.short_bits)

    @cython.ccall
    def encode(self, text: object, first_space: cython.bint) -> list[int]:
        """The ids of one text."""
        self.clear()
        size: Size = self.load(text, first_space)
        if size < WORTH_RELEASING_GIL:
            self.encode_stretch(0, size)
        else:
            with cython.nogil:
                self.encode_stretch(0, size)
        return self.finish(self.ids_as_list(0, self.id_count))

    def encode_joined(self, words: Iterable[str]) -> list[int]:
        """The ids of several texts end to end, such as the words that a user's pattern has cut."""
        self.encode_texts(words, False)
        return self.finish(self.ids_as_list(0, self.id_count))

    def encode_lists(self, texts: list[str], first_space: cython.bint) -> list[list[int]]:
        """The ids of each text."""
        self.encode_texts(texts, first_space)
        ends = self.text_ends.data()
        rows = [self.ids_as_list(ends[at - 1] if at else 0, ends[at]) for at in range(len(texts))]
        return self.finish(rows)

    def encode_flat(self, texts: list[str], first_space: cython.bint) -> tuple[bytes, bytes]:
        """The ids as 32-bit numbers, and where those of each text end as 64-bit numbers."""
        self.encode_texts(texts, first_space)
        return self.finish(self.as_arrays())

    def encode_block(self, block: bytes, first_space: cython.bint) -> tuple[bytes, bytes]:
        """`encode_flat` for valid UTF-8 in which the byte 0xFF comes before each text."""
        self.clear()
        text: Text = block
        size: Size = len(block)
        start: Size = 1
        with cython.nogil:
            while start <= size:
                end: Size = find(text, start, size, NEW_DOCUMENT)
                self.append(text + start, end - start, first_space)
                start = end + 1
            self.encode_loaded()
        return self.finish(self.as_arrays())

    @cython.cfunc
    @cython.inline
    def finish(self, result: object) -> object:
        """An encoder lives as long as its tokenizer, so it must not keep what a huge text took."""
        if cython.cast(Size, self.spelling.size()) > KEPT_WORD_BYTES:
            self.segmenter.free_scratch()
            self.spelling.clear()
            self.spelling.shrink_to_fit()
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
        """Append a str to `self.text`, and return where it ends."""
        too_long: cython.bint = PyUnicode_GetLength(text) > MAX_TEXT_BYTES  # known without a copy
        utf8: bytes = b"" if too_long else PyUnicode_AsUTF8String(text)
        if too_long or len(utf8) > MAX_TEXT_BYTES:
            raise TokwbError(f"a text is over {MAX_TEXT_BYTES >> 30} GiB, the limit; split it")
        return self.append(utf8, len(utf8), first_space)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append(self, utf8: Text, size: Size, first_space: cython.bint) -> Size:
        start: Size = 0 if self.text_ends.empty() else self.text_ends.back()
        space: Size = first_space and size > 0
        end: Size = start + space + size
        if cython.cast(Size, self.text.size()) < end + PADDING:
            self.text.resize(end + PADDING)
        self.text[start] = ord(" ")
        memcpy(self.text.data() + start + space, utf8, size)
        self.text_ends.push_back(end)
        return end

    @cython.cfunc
    def encode_texts(self, texts: Iterable[str], first_space: cython.bint) -> cython.int:
        self.clear()
        for text in texts:
            self.load(text, first_space)
        with cython.nogil:
            return self.encode_loaded()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_loaded(self) -> cython.int:
        """Afterwards `text_ends` counts ids, not bytes."""
        start: Size = 0
        for at in range(self.text_ends.size()):
            self.encode_stretch(start, self.text_ends[at])
            start, self.text_ends[at] = self.text_ends[at], self.id_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_stretch(self, start: Size, end: Size) -> cython.int:
        """A few hundred words at a time: cut them, start their lookups, and then finish those."""
        if self.bytes_until_filled > 0:
            self.bytes_until_filled -= end - start
            if self.bytes_until_filled <= 0:
                self.fill_cache()
        while start < end:
            words: Size = self.scanner.cut(self.text.data(), start, end, self.word_ends)
            room: Size = self.id_count + self.word_ends[words - 1] - start + cache.SHORT_IDS
            if cython.cast(Size, self.ids.size()) < room:
                self.ids.resize(room)
            self.start_lookups(start, words)
            self.finish_lookups(start, words)
            start = self.word_ends[words - 1]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fill_cache(self) -> cython.int:
        """Give the cache its full size, and the ids of the pieces that start a word.

        They are the likeliest words, so this is work that the text to come would mostly cause
        anyway. It is put off until there has been as much text, so that a first call is quick.
        """
        self.short_bits = cache.FULL_BITS
        self.short_cache.clear()
        self.short_cache.resize(1 << self.short_bits)
        with cython.gil:
            pieces: Text = self.pieces
            size: Size = len(self.pieces) - PADDING
        ids = cython.declare(int32_t[KEY_BYTES])
        start: Size = 0
        while start < size:
            word: Word = Word(pieces + start, find(pieces, start, size, NEW_DOCUMENT) - start)
            is_short_word: cython.bint = word.text[0] == ord(" ") and word.size <= KEY_BYTES
            if is_short_word and is_utf8(word.text, word.size):
                key: WordKey = key_of(word.text, word.size)
                entries = cache.entries_for(self.short_cache.data(), self.short_bits, key)
                prefetch(entries)
                cache.keep_short(entries, key, ids, self.segment(word, ids))
            start += word.size + 1
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start_lookups(self, start: Size, words: Size) -> cython.void:
        """Ask memory for every word's cache entries at once, so that the waits overlap."""
        text: Text = self.text.data()
        all_entries: cython.pointer[Entry] = self.short_cache.data()
        bits: cython.int = self.short_bits
        for word in range(words):
            end: Size = self.word_ends[word]
            key: WordKey = key_of(text + start, end - start)
            entries: cython.pointer[Entry] = cache.entries_for(all_entries, bits, key)
            prefetch(entries)
            self.lookups[word] = Lookup(key, entries)
            start = end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish_lookups(self, start: Size, words: Size) -> cython.int:
        out: cython.pointer[int32_t] = self.ids.data() + self.id_count
        for word in range(words):
            lookup: cython.pointer[Lookup] = cython.address(self.lookups[word])
            size: Size = self.word_ends[word] - start
            entry = lookup.entries + same_key(lookup.entries[1].key, lookup.key)
            if size <= KEY_BYTES and not same_key(entry.key, lookup.key):
                count: Size = self.segment(Word(self.text.data() + start, size), out)
                cache.keep_short(lookup.entries, lookup.key, out, count)
                out += count
            elif size > KEY_BYTES or cache.count_of(entry) == cache.IN_LONG_CACHE:
                out += self.look_up_long(Word(self.text.data() + start, size), out)
            else:
                cache.copy_ids(entry, out)
                out += cache.count_of(entry)
            start += size
        self.id_count = out - self.ids.data()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def look_up_long(self, word: Word, out: cython.pointer[int32_t]) -> Size:
        """`segment`, through the cache of long words."""
        if word.size > cache.LONG_BYTES:
            return self.segment(word, out)
        long_cache: cython.pointer[LongCache] = cython.address(self.long_cache)
        slot: cython.pointer[LongSlot] = cache.slot_for(long_cache, word.text, word.size)
        if slot.record:
            return cache.copy_long_ids(long_cache, slot, out)
        count: Size = self.segment(word, out)
        cache.keep_long(long_cache, slot, word.text, word.size, out, count)
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def segment(self, word: Word, out: cython.pointer[int32_t]) -> Size:
        """Write the word's ids to `out`, and return how many they are."""
        if cython.cast(Size, self.spelling.size()) <= word.size + 1:
            self.spelling.resize(word.size + 2)
        word = self.scanner.spelled(word, self.spelling.data())
        if not word.size:
            return 0
        self.segmenter.segment(word.text, word.size)
        memcpy(out, self.segmenter.ids.data(), self.segmenter.ids.size() * cython.sizeof(int32_t))
        return self.segmenter.ids.size()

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

    @cython.cfunc
    def as_arrays(self) -> tuple[bytes, bytes]:
        ids: bytes = PyBytes_FromStringAndSize(cython.NULL, 4 * self.id_count)
        copy: cython.p_char = PyBytes_AS_STRING(ids)
        with cython.nogil:
            memcpy(copy, self.ids.data(), 4 * self.id_count)
        return ids, cython.cast(cython.p_char, self.text_ends.data())[: 8 * self.text_ends.size()]


@cython.cclass
class CompiledEncode:
    """Mixed into a tokenizer, so that a plain call of `encode` runs no Python at all."""

    _ready_encoders = cython.declare(list, visibility="public")  # idle, and fit for raw text
    _first_space = cython.declare(cython.bint, visibility="public")

    def encode(
        self,
        text: object,
        *,
        bos: object = False,
        eos: object = False,
        prefix_space: object = True,
        allow_special: object = False,
    ) -> list[int]:
        """The ids of `text`. With `prefix_space=False` it continues an earlier text."""
        if prefix_space and not (bos or eos or allow_special) and self._ready_encoders:
            encoder: Encoder = self._ready_encoders.pop()
            try:
                return encoder.encode(text, self._first_space)
            except (TypeError, UnicodeError):
                pass  # the general method says what is wrong with the text
            finally:
                self._ready_encoders.append(encoder)
        return super().encode(
            text, bos=bos, eos=eos, prefix_space=prefix_space, allow_special=allow_special
        )
