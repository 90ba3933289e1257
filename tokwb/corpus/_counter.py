# mypy: disable-error-code="attr-defined,index,no-any-return,untyped-decorator,valid-type"
"""Counting words: find their ends without branching, then add them to a hash table."""

import os
from array import array

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memchr, memcmp, memcpy
from cython.cimports.libcpp import bool as cpp_bool
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector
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
    scramble,
)

STRIDE = cython.declare(cython.const[cython.int], 1024)  # bytes cut before their words are counted
NEW_DOCUMENT = cython.declare(cython.const[cython.int], 0xFF)

# `start` and `size` place the word in `WordTable.spellings`. A size of zero means an empty slot.
Entry = cython.struct(key=WordKey, count=int64_t, start=uint32_t, size=uint32_t)
Lookup = cython.struct(key=WordKey, hash=uint64_t, word=Text, size=Size, count=int64_t)
Ranked = cython.struct(count=int64_t, prefix=uint64_t, word=Text, size=Size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_of_word(key: WordKey, word: Text, size: Size) -> uint64_t:
    mixed: uint64_t = hash_of(key)
    at: Size = KEY_BYTES
    while at < size:
        mixed = scramble(mixed ^ mixed >> 32) + hash_of(key_of(word + at, size - at))
        at += KEY_BYTES
    return mixed


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def comes_first(one: Ranked, other: Ranked) -> cpp_bool:
    """The more frequent word, and of equally frequent ones the first in byte order."""
    if one.count != other.count:
        return one.count > other.count
    if one.prefix != other.prefix:
        return one.prefix < other.prefix
    order: cython.int = memcmp(one.word, other.word, min(one.size, other.size))
    return order < 0 if order else one.size < other.size


@cython.final
@cython.cclass
class WordTable:
    """Words with their counts. One thread uses it at a time, and keeps it under 4 GB of words."""

    # Open addressing; a power of two long, and at most two thirds full.
    entries: vector[Entry, LargePages[Entry]]
    used: Size
    # A hash times `salt`, shifted right by `shift`, is a position in `entries`. If all tables had
    # one salt, words taken from one in its order would pile up in one corner of the next.
    salt: uint64_t
    shift: cython.int
    spellings: vector[uint8_t]
    text: vector[uint8_t]  # the text being counted, then padding
    waiting: Lookup[1024]  # words whose entries are on their way from memory

    def __init__(self) -> None:
        self.entries.resize(1 << 12)
        self.salt = int.from_bytes(os.urandom(8)) | 1
        self.shift = 64 - 12

    def __len__(self) -> int:
        return self.used

    def spelled_bytes(self) -> int:
        return self.spellings.size()

    def add_text(
        self,
        block: bytes,
        first_space: cython.bint,
        weight: int64_t,
        classes: bytes,
        steps: cython.const[uint64_t][::1],
    ) -> None:
        """Count a block of UTF-8 in which the byte 0xFF comes before each new document.

        `classes` and `steps` are the tables of `boundaries.py`.
        """
        start: Text = block
        end: Text = start + len(block)
        class_of: Text = classes
        rows: cython.pointer[cython.const[uint64_t]] = cython.address(steps[0])
        with cython.nogil:
            while start < end:
                is_new: cython.bint = start[0] == NEW_DOCUMENT
                start += is_new
                stop: Text = cython.cast(Text, memchr(start, NEW_DOCUMENT, end - start))
                stop = stop if stop else end
                if stop > start:
                    size: Size = self.load(start, stop - start, is_new and first_space)
                    self.cut_and_count(size, weight, class_of, rows)
                start = stop

    def add_words(
        self,
        text: bytes,
        ends: cython.const[uint32_t][::1],
        counts: cython.const[int64_t][::1],
        longest: Size,
    ) -> None:
        """Add words that lie end to end, cutting those of more than `longest` bytes."""
        self.load(text, len(text), False)
        words: Text = self.text.data()
        start: Size = 0
        waiting: Size = 0
        with cython.nogil:
            self.make_room(ends.shape[0])
            for word in range(ends.shape[0]):
                while start < ends[word]:
                    end: Size = min(cython.cast(Size, ends[word]), start + longest)
                    while end < ends[word] and words[end] & 0xC0 == 0x80:  # inside a character
                        end -= 1
                    self.start_lookup(waiting, words + start, end - start, counts[word])
                    start = end
                    waiting += 1
                    if waiting == 64:
                        waiting = self.finish_lookups(waiting)
            self.finish_lookups(waiting)
        self.text.clear()
        self.text.shrink_to_fit()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def load(self, text: Text, size: Size, space: Size) -> Size:
        if cython.cast(Size, self.text.size()) < space + size + KEY_BYTES:
            self.text.resize(space + size + KEY_BYTES)
        self.text[0] = ord(" ")
        memcpy(self.text.data() + space, text, size)
        return space + size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def cut_and_count(
        self,
        size: Size,
        weight: int64_t,
        class_of: Text,
        rows: cython.pointer[cython.const[uint64_t]],
    ) -> cython.int:
        """Everything before `start` is counted, and everything before `at` is cut."""
        text: Text = self.text.data()
        ends = cython.declare(Size[1024])
        step: uint64_t = 0
        start: Size = 0
        at: Size = 0
        while start < size:
            stop: Size = min(size, at + STRIDE - 1)
            words: Size = 0
            while at < stop:
                character: Character = character_at(text + at)
                step = rows[class_of[character.code]] >> (step & 63)
                # Always write the end, and keep it only at a cut: there is no branch to mispredict.
                ends[words] = at - (step >> 7 & 1)
                words += step >> 6 & 1
                at += character.size
            ends[words] = size
            words += at == size
            for word in range(words):
                self.start_lookup(word, text + start, ends[word] - start, weight)
                start = ends[word]
            self.finish_lookups(words)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def start_lookup(self, place: Size, word: Text, size: Size, count: int64_t) -> cython.void:
        key: WordKey = key_of(word, size)
        mixed: uint64_t = hash_of_word(key, word, size) * self.salt
        prefetch(self.entries.data() + (mixed >> self.shift))
        self.waiting[place] = Lookup(key, mixed, word, size, count)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish_lookups(self, waiting: Size) -> Size:
        """Count the waiting words, and return how many wait now: none."""
        self.make_room(self.used + waiting)
        for place in range(waiting):
            lookup: cython.pointer[Lookup] = cython.address(self.waiting[place])
            entry: cython.pointer[Entry] = self.entry_for(lookup)
            if entry.size == 0:
                entry[0] = Entry(lookup.key, 0, self.spellings.size(), lookup.size)
                self.spellings.insert(self.spellings.end(), lookup.word, lookup.word + lookup.size)
                self.used += 1
            entry.count += lookup.count
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def entry_for(self, lookup: cython.pointer[Lookup]) -> cython.pointer[Entry]:
        """The word's entry, or else the empty one where it would go."""
        at: cython.size_t = lookup.hash >> self.shift
        while True:
            entry: cython.pointer[Entry] = self.entries.data() + at
            if same_key(entry.key, lookup.key) and entry.size == lookup.size:
                stored: Text = self.spellings.data() + entry.start
                if lookup.size <= KEY_BYTES or memcmp(stored, lookup.word, lookup.size) == 0:
                    return entry
            if entry.size == 0:
                return entry
            at = at + 1 & self.entries.size() - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def make_room(self, words: Size) -> cython.int:
        size: Size = self.entries.size()
        if 3 * words <= 2 * size:
            return 0
        while 3 * words > 2 * size:
            size *= 2
            self.shift -= 1
        old = cython.declare(vector[Entry, LargePages[Entry]])
        old.swap(self.entries)
        self.entries.resize(size)
        self.pad_spellings()
        for entry in old:
            if entry.size:
                at: cython.size_t = self.hash_of_entry(entry) * self.salt >> self.shift
                while self.entries[at].size:
                    at = at + 1 & self.entries.size() - 1
                self.entries[at] = entry
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def pad_spellings(self) -> cython.int:
        """Let keys be loaded from the last word too. The padding stays, unused."""
        self.spellings.resize(self.spellings.size() + KEY_BYTES)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def hash_of_entry(self, entry: Entry) -> uint64_t:
        return hash_of_word(entry.key, self.spellings.data() + entry.start, entry.size)

    def words(
        self, *, ranked: cython.bint, shard: uint64_t = 0, shards: uint64_t = 1
    ) -> tuple[bytes, "array[int]", "array[int]"]:
        """The words of one shard end to end, where each ends, and their counts."""
        rows = cython.declare(vector[Ranked, LargePages[Ranked]])
        with cython.nogil:
            self.pad_spellings()
            rows.reserve(self.used // shards)
            for entry in self.entries:
                if entry.size and (shards == 1 or self.shard_of(entry, shards) == shard):
                    word: Text = self.spellings.data() + entry.start
                    rows.push_back(Ranked(entry.count, prefix_of(entry.key), word, entry.size))
            if ranked:
                sort(rows.begin(), rows.end(), comes_first)
        return flatten(rows.data(), rows.size())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def shard_of(self, entry: Entry, shards: uint64_t) -> uint64_t:
        """The same in every table and every process."""
        return (self.hash_of_entry(entry) >> 32) % shards


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def prefix_of(key: WordKey) -> uint64_t:
    """A word's first eight bytes as a number that sorts as they do."""
    inverted: Text = cython.cast(Text, cython.address(key))
    prefix: uint64_t = 0
    for at in range(8):
        prefix = prefix << 8 | (0xFF - inverted[at] if inverted[at] else 0)
    return prefix


@cython.cfunc
def flatten(rows: cython.pointer[Ranked], size: Size) -> tuple[bytes, "array[int]", "array[int]"]:
    ends, counts = array("I", [0]) * size, array("q", [0]) * size
    end_of: uint32_t[::1] = ends
    count_of: int64_t[::1] = counts
    text = cython.declare(vector[cython.char])
    with cython.nogil:
        for at in range(size):
            prefetch(rows[min(at + 16, size - 1)].word)
            text.insert(text.end(), rows[at].word, rows[at].word + rows[at].size)
            end_of[at], count_of[at] = text.size(), rows[at].count
    return text.data()[: text.size()], ends, counts
