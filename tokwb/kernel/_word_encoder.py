# mypy: disable-error-code="attr-defined,has-type,index,misc,untyped-decorator,valid-type"
"""Text to ids: cut it into words, look each up in a cache, and segment only the misses.

Most of the time would go in waiting for memory. So each step is done for a batch of a few hundred
words before the next begins, and their waits overlap.
"""

from collections.abc import Sequence

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel import word_cache as cache
from cython.cimports.tokwb.kernel._scanner import MOST_WORDS, Scanner
from cython.cimports.tokwb.kernel._segmenter import IN_DOUBT, Segmenter, Splits
from cython.cimports.tokwb.kernel.large_pages import LargePages
from cython.cimports.tokwb.kernel.primitives import (
    KEY_BYTES,
    PADDING,
    Size,
    Text,
    Word,
    WordKey,
    hash_of,
    key_of,
    prefetch,
    same_key,
)
from cython.cimports.tokwb.kernel.utf8_lines import is_utf8
from cython.cimports.tokwb.kernel.word_cache import Entry, LongCache, LongSlot

from tokwb import limits

KEPT_WORD_BYTES = cython.declare(cython.size_t, limits.KEPT_WORD_BYTES)
KEPT_IDS = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES // 4)
# One word more than a batch has, so that 16 bytes can be read from the last id too.
BATCH_ROOM = cython.declare(Size, (MOST_WORDS + 1) * cache.SHORT_IDS)
FILLING_PIECES = 1 << 17
BYTES_PER_PIECE = 8
LONG_WORDS = cython.declare(cython.const[cython.int], 12)  # their mean size in a batch

Ends = cython.typedef(cython.pointer[Size])
Lookup = cython.struct(key=WordKey, entries=cython.pointer[Entry])
# `lookup` is NULL if the word belongs in the cache of long words.
Miss = cython.struct(word=Word, lookup=cython.pointer[Lookup])
# The ids of `misses[miss]` go in at `place`, among those of the words that were found.
Gap = cython.struct(miss=Size, place=Size)


@cython.cclass
class Stage:
    """Encodes text. It holds scratch space, so one thread uses it at a time."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def prepare(self, text: Text, size: Size) -> cython.int:
        """Look at a batch of texts, which lie end to end, before they are encoded."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Text, start: Size, end: Size) -> cython.int:
        """Append to `ids` those of a stretch of `text`, which is followed by padding."""

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def free_scratch(self) -> cython.int:
        """An encoder lives as long as its tokenizer, so it must not keep what a huge text took."""
        if self.ids.size() > KEPT_IDS:
            self.ids.clear()
            self.ids.shrink_to_fit()
        return 0


@cython.final
@cython.cclass
class WordEncoder(Stage):
    """`pieces` are words to start the cache with, the likeliest first.

    Long words seldom repeat, and their parts do. `parts` cuts words where the ids stay the same,
    unless the segmenter marks one as `IN_DOUBT`.
    """

    scanner: Scanner
    parts: Scanner
    segmenter: Segmenter
    short_cache: vector[Entry, LargePages[Entry]]
    short_bits: cython.int  # the logarithm of its size
    long_cache: LongCache
    pieces: object
    bytes_until_filled: Size  # of text; at 0 or below the short cache has its full size

    # The batch in hand.
    lookups: Lookup[MOST_WORDS]
    misses: Miss[MOST_WORDS]
    miss_count: Size
    miss_by_hash: uint8_t[256]  # a guess at where in `misses` a word is
    gaps: Gap[MOST_WORDS]
    gap_count: Size
    spelling: vector[uint8_t]
    splits: Splits

    def __init__(
        self,
        scanner: Scanner,
        segmenter: Segmenter,
        pieces: Sequence[bytes],
        parts: Scanner | None = None,
    ) -> None:
        self.parts = parts
        self.scanner, self.segmenter, self.pieces = scanner, segmenter, pieces
        self.bytes_until_filled = BYTES_PER_PIECE * min(len(pieces), FILLING_PIECES) + 1
        self.short_bits = cache.FIRST_BITS
        self.short_cache.resize(1 << self.short_bits)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Text, start: Size, end: Size) -> cython.int:
        if self.bytes_until_filled > 0:
            self.bytes_until_filled -= end - start
            if self.bytes_until_filled <= 0:
                self.fill_cache()
        ends = cython.declare(Size[MOST_WORDS])
        while start < end:
            words: Size = self.scanner.cut(text, start, end, ends)
            first_id: Size = self.id_count
            if self.parts is None:
                self.encode_batch(text, start, ends, words)
            elif ends[words - 1] - start <= LONG_WORDS * words or not self.by_parts(
                text, start, ends, words
            ):
                self.id_count = first_id
                self.encode_batch(text, start, ends, words)
                self.clear_doubts(first_id)
            start = ends[words - 1]
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def by_parts(self, text: Text, start: Size, ends: Ends, words: Size) -> cython.bint:
        """Encode the parts of the words. False if that may have given other ids."""
        part_ends = cython.declare(Size[1024])  # twice `MOST_WORDS`
        first_id: Size = self.id_count
        count: Size = 0
        at: Size = start
        for word in range(words):
            while at < ends[word]:
                count += self.parts.cut(text, at, ends[word], part_ends + count)
                at = part_ends[count - 1]
                if count >= MOST_WORDS or at == ends[words - 1]:
                    self.encode_words(text, start, part_ends, count)
                    start, count = at, 0
        return not self.clear_doubts(first_id)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def clear_doubts(self, first_id: Size) -> cython.bint:
        """Whether there were any, from `first_id` on."""
        ids: cython.pointer[int32_t] = self.ids.data()
        marks: int32_t = 0
        for at in range(first_id, self.id_count):
            marks |= ids[at]
            ids[at] &= ~IN_DOUBT
        return marks & IN_DOUBT != 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def free_scratch(self) -> cython.int:
        if self.spelling.size() > KEPT_WORD_BYTES:
            self.segmenter.free_scratch()
            self.spelling.clear()
            self.spelling.shrink_to_fit()
        return Stage.free_scratch(self)

    @cython.cfunc
    @cython.with_gil
    @cython.exceptval(-1)
    def fill_cache(self) -> cython.int:
        """Give the cache its full size, and the ids of the vocabulary's own pieces.

        They are the likeliest words, so this is work that the text to come would mostly cause
        anyway. It is put off until there has been as much text, so that a first call is quick.
        """
        joined = cython.declare(string)
        ends = cython.declare(vector[Size])
        piece: bytes
        for piece in self.pieces[:FILLING_PIECES][::-1]:  # the likeliest last, so that they stay
            if piece and is_utf8(piece, len(piece)):
                joined.append(cython.cast(cython.p_const_char, piece), len(piece))
                ends.push_back(joined.size())
        joined.resize(joined.size() + PADDING)
        with cython.nogil:
            self.short_cache.clear()
            self.short_cache.resize(1 << cache.FULL_BITS)
            self.short_bits = cache.FULL_BITS
            id_count: Size = self.id_count
            self.encode_words(cython.cast(Text, joined.data()), 0, ends.data(), ends.size())
            self.id_count = id_count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_words(self, text: Text, start: Size, ends: Ends, words: Size) -> cython.int:
        """`encode_batch` for any number of words."""
        while words:
            batch: Size = min(words, cython.cast(Size, MOST_WORDS))
            self.encode_batch(text, start, ends, batch)
            start, ends, words = ends[batch - 1], ends + batch, words - batch
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_batch(self, text: Text, start: Size, ends: Ends, words: Size) -> cython.int:
        """Append the ids of the words that end at `ends`."""
        self.start_lookups(text, start, ends, words)
        self.finish_lookups(text, start, ends, words)
        if self.miss_count:
            self.segment_misses()
            self.fill_gaps()
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def make_room(self, more: Size) -> cython.int:
        """For `more` ids, and after them those of a whole batch of words from the short cache."""
        if cython.cast(Size, self.ids.size()) < self.id_count + more + BATCH_ROOM:
            self.ids.resize(self.id_count + more + 2 * BATCH_ROOM)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def start_lookups(self, text: Text, start: Size, ends: Ends, words: Size) -> cython.void:
        """Ask memory for every word's cache entries."""
        all_entries: cython.pointer[Entry] = self.short_cache.data()
        bits: cython.int = self.short_bits
        for word in range(words):
            end: Size = ends[word]
            key: WordKey = key_of(text + start, end - start)
            entries: cython.pointer[Entry] = cache.entries_for(all_entries, bits, key)
            prefetch(entries)
            self.lookups[word] = Lookup(key, entries)
            start = end

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish_lookups(self, text: Text, start: Size, ends: Ends, words: Size) -> cython.int:
        """Append the ids of the words that are in a cache, and note the others as misses."""
        self.make_room(0)
        self.miss_count = self.gap_count = 0
        out: cython.pointer[int32_t] = self.ids.data() + self.id_count
        for at in range(words):
            lookup: cython.pointer[Lookup] = cython.address(self.lookups[at])
            size: Size = ends[at] - start
            entry = lookup.entries + same_key(lookup.entries[1].key, lookup.key)
            is_found: cython.bint = same_key(entry.key, lookup.key)
            if size <= KEY_BYTES and is_found and cache.count_of(entry) != cache.IN_LONG_CACHE:
                cache.copy_ids(entry, out)
                out += cache.count_of(entry)
            else:
                self.id_count = out - self.ids.data()
                if size > KEY_BYTES or is_found:
                    self.look_up_long(Word(text + start, size))
                else:
                    self.handle_miss(Miss(Word(text + start, size), lookup))
                out = self.ids.data() + self.id_count
            start += size
        self.id_count = out - self.ids.data()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def look_up_long(self, word: Word) -> cython.int:
        if word.size > cache.LONG_BYTES:  # a batch of such words could fill the memory
            return self.append_segmented(word)
        long_cache: cython.pointer[LongCache] = cython.address(self.long_cache)
        slot: cython.pointer[LongSlot] = cache.slot_for(long_cache, word.text, word.size)
        if not slot.record:
            return self.handle_miss(Miss(word, cython.NULL))
        self.make_room(cache.long_count_of(long_cache, slot))
        self.id_count += cache.copy_long_ids(long_cache, slot, self.ids.data() + self.id_count)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def handle_miss(self, miss: Miss) -> cython.int:
        if self.segmenter.takes_batches:
            self.gaps[self.gap_count] = Gap(self.place_in_misses(miss), self.id_count)
            self.gap_count += 1
            return 0
        start: Size = self.id_count
        self.append_segmented(miss.word)
        return self.keep(miss, self.ids.data() + start, self.id_count - start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def place_in_misses(self, miss: Miss) -> Size:
        """Add it if it is new. A rare word often comes twice in a batch."""
        if miss.lookup:
            guess = cython.address(self.miss_by_hash[hash_of(miss.lookup.key) >> 56])
            earlier = self.misses[guess[0]].lookup if guess[0] < self.miss_count else cython.NULL
            if earlier and same_key(earlier.key, miss.lookup.key):
                return guess[0]
            guess[0] = self.miss_count
        self.misses[self.miss_count] = miss
        self.miss_count += 1
        return self.miss_count - 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_segmented(self, word: Word) -> cython.int:
        self.spelling.resize(max(word.size + 2, cython.cast(Size, self.spelling.size())))
        word = self.scanner.spelled(word, self.spelling.data())
        if word.size:
            self.segmenter.segment(word.text, word.size)
            count: Size = self.segmenter.ids.size()
            self.make_room(count)
            memcpy(self.ids.data() + self.id_count, self.segmenter.ids.data(), 4 * count)
            self.id_count += count
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def segment_misses(self) -> cython.int:
        """Leave their ids in `splits`, and keep them in the caches."""
        words = cython.declare(Word[MOST_WORDS])
        for at in range(self.miss_count):
            words[at] = self.misses[at].word
        self.splits.ids.clear()
        self.splits.ends.assign(1, 0)
        self.segmenter.segment_all(words, self.miss_count, cython.address(self.splits))
        self.splits.ids.resize(self.splits.ids.size() + cache.SHORT_IDS)  # an entry copies so many
        for at in range(self.miss_count):
            ids: cython.pointer[int32_t] = self.splits.ids.data() + self.splits.ends[at]
            self.keep(self.misses[at], ids, self.count_of_miss(at))
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def count_of_miss(self, miss: Size) -> Size:
        return self.splits.ends[miss + 1] - self.splits.ends[miss]

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def keep(self, miss: Miss, ids: cython.pointer[int32_t], count: Size) -> cython.int:
        if miss.lookup:
            cache.keep_short(miss.lookup.entries, miss.lookup.key, ids, count)
            return 0
        long_cache: cython.pointer[LongCache] = cython.address(self.long_cache)
        slot: cython.pointer[LongSlot] = cache.slot_for(long_cache, miss.word.text, miss.word.size)
        return cache.keep_long(long_cache, slot, miss.word.text, miss.word.size, ids, count)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def fill_gaps(self) -> cython.int:
        """Work backwards, so that each id moves once. Those from `end` on have moved by `shift`."""
        shift: Size = 0
        for gap in self.gaps[: self.gap_count]:
            shift += self.count_of_miss(gap.miss)
        self.make_room(shift)
        ids: cython.pointer[int32_t] = self.ids.data()
        end: Size = self.id_count
        self.id_count += shift
        for at in range(self.gap_count - 1, -1, -1):
            miss, place = self.gaps[at].miss, self.gaps[at].place
            memmove(ids + place + shift, ids + place, 4 * (end - place))
            shift -= self.count_of_miss(miss)
            found: cython.pointer[int32_t] = self.splits.ids.data() + self.splits.ends[miss]
            memcpy(ids + place + shift, found, 4 * self.count_of_miss(miss))
            end = place
        return 0
