# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""Encoding with superwords: first the words, and then the phrases among their tokens.

Phrases leave few safe cuts in a text, and the long chunks between those seldom repeat. So the text
is first encoded without them, through the cache of words. Two of those tokens can end up in one
piece only if they stand side by side in some phrase's own split, or if either is `IN_DOUBT`: of a
word that the whole vocabulary might split another way. Only runs of such tokens are looked at
again, and they have a cache of their own.
"""

from collections.abc import Collection, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel import word_cache as cache
from cython.cimports.tokwb.kernel._segmenter import IN_DOUBT, Run, Segmenter
from cython.cimports.tokwb.kernel._word_encoder import Stage
from cython.cimports.tokwb.kernel.large_pages import LargePages
from cython.cimports.tokwb.kernel.primitives import (
    Size,
    Text,
    WordKey,
    key_of,
    prefetch,
    same_key,
    scramble,
)
from cython.cimports.tokwb.kernel.word_cache import Entry

from tokwb import limits

KEPT_BYTES = cython.declare(cython.size_t, limits.KEPT_WORD_BYTES)
KEPT_IDS = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES // 4)
CACHE_BITS = cython.declare(cython.const[cython.int], 16)
LOOK_AHEAD = cython.declare(cython.const[cython.int], 16)  # edges: two for each run


@cython.final
@cython.cclass
class PhraseTable:
    """`pairs` are the neighbours in the phrases' splits. It never changes, so threads share it."""

    pieces: vector[string]
    continues_character: vector[uint8_t]  # by id
    # A Bloom filter, with both bits of a pair in one number. A false yes only costs time.
    joined: vector[uint64_t]
    shift: cython.int

    def __init__(self, pieces: Sequence[bytes], pairs: Collection[tuple[int, int]]) -> None:
        self.pieces = pieces
        self.continues_character = [piece[0] & 0xC0 == 0x80 for piece in pieces]
        bits: cython.int = (len(pairs) + 1).bit_length()
        self.shift = 64 - bits
        self.joined.resize(1 << bits)
        for left, right in pairs:
            mixed: uint64_t = hash_of_pair(left & ~IN_DOUBT, right & ~IN_DOUBT)
            self.joined[mixed >> self.shift] |= bits_of(mixed)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def extends_run(self, left: int32_t, right: int32_t, is_open: cython.int) -> cython.int:
        """1 if the run that `left` is in, or else a new one, must take in `right`; otherwise 0.

        Segmenters take only whole characters, so a run neither opens nor closes inside one. No
        phrase does either.
        """
        mixed: uint64_t = hash_of_pair(left, right)
        is_pair: cython.int = bits_of(mixed) & ~self.joined[mixed >> self.shift] == 0
        may_join: cython.int = is_pair | ((left | right) & IN_DOUBT != 0)
        opens: cython.int = may_join & ~self.continues_character[left & ~IN_DOUBT]
        return opens | is_open & (may_join | self.continues_character[right & ~IN_DOUBT])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def hash_of_pair(left: int32_t, right: int32_t) -> uint64_t:
    return scramble(cython.cast(uint64_t, left) << 21 | right)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def bits_of(mixed: uint64_t) -> uint64_t:
    one: uint64_t = 1
    return one << (mixed >> 32 & 63) | one << (mixed >> 38 & 63)


@cython.final
@cython.cclass
class PhraseEncoder(Stage):
    """`words` has the vocabulary without its phrases, and `segmenter` has all of it."""

    words: Stage
    table: PhraseTable
    segmenter: Segmenter
    run_cache: vector[Entry, LargePages[Entry]]
    edges: vector[int32_t]  # among the tokens of `words`: the first and the last of each run
    spelling: string
    token_starts: vector[int32_t]  # in `spelling`

    def __init__(self, words: Stage, table: PhraseTable, segmenter: Segmenter) -> None:
        self.words, self.table, self.segmenter = words, table, segmenter
        self.run_cache.resize(1 << CACHE_BITS)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Text, start: Size, end: Size) -> cython.int:
        if start == end:
            return 0
        self.words.id_count = 0
        self.words.encode(text, start, end)
        tokens: cython.pointer[int32_t] = self.words.ids.data()
        edge_count: Size = self.find_runs(tokens, self.words.id_count)
        done: Size = 0
        for edge in range(-LOOK_AHEAD, edge_count, 2):
            if edge + LOOK_AHEAD < edge_count:
                prefetch(self.entries_for(self.key_of_run(edge + LOOK_AHEAD)))
            if edge >= 0:
                self.append(tokens + done, self.edges[edge] - done)
                self.append_run(edge)
                done = self.edges[edge + 1] + 1
        return self.append(tokens + done, self.words.id_count - done)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def find_runs(self, tokens: cython.pointer[int32_t], count: Size) -> Size:
        """Fill `edges`, and return how many they are. There is one token at least."""
        self.edges.resize(max(self.edges.size(), cython.cast(cython.size_t, count + 2)))
        edges: cython.pointer[int32_t] = self.edges.data()
        found: Size = 0  # odd while a run is open
        for at in range(count - 1):  # with no branch, as none could be predicted
            edges[found] = at
            found += self.table.extends_run(tokens[at], tokens[at + 1], found & 1) ^ (found & 1)
        edges[found] = edges[found + 1] = count - 1
        if found % 2:
            return found + 1
        return found + 2 if tokens[count - 1] & IN_DOUBT else found  # a last run, of one token

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def key_of_run(self, edge: Size) -> WordKey:
        """The top byte of a token is zero, so runs of different lengths have different keys."""
        first: Text = cython.cast(Text, self.words.ids.data() + self.edges[edge])
        return key_of(first, 4 * (self.edges[edge + 1] + 1 - self.edges[edge]))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def entries_for(self, key: WordKey) -> cython.pointer[Entry]:
        return cache.entries_for(self.run_cache.data(), CACHE_BITS, key)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def append(self, ids: cython.pointer[int32_t], count: Size) -> cython.int:
        """It leaves room after them for a cache entry's."""
        if cython.cast(Size, self.ids.size()) < self.id_count + count + cache.SHORT_IDS:
            self.ids.resize(self.id_count + count + 256 * cache.SHORT_IDS)
        memcpy(self.ids.data() + self.id_count, ids, 4 * count)
        self.id_count += count
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def append_run(self, edge: Size) -> cython.int:
        count: Size = self.edges[edge + 1] + 1 - self.edges[edge]
        key: WordKey = self.key_of_run(edge)
        entries: cython.pointer[Entry] = self.entries_for(key)
        entry: cython.pointer[Entry] = entries + same_key(entries[1].key, key)
        start: Size = self.id_count
        if count <= cache.SHORT_IDS and same_key(entry.key, key):
            cache.copy_ids(entry, self.ids.data() + start)
            self.id_count += cache.count_of(entry)
            return 0
        self.segment_run(self.words.ids.data() + self.edges[edge], count)
        self.append(self.segmenter.ids.data(), self.segmenter.ids.size())
        if max(count, self.id_count - start) <= cache.SHORT_IDS:
            cache.keep_short(entries, key, self.ids.data() + start, self.id_count - start)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def segment_run(self, tokens: cython.pointer[int32_t], count: Size) -> cython.int:
        self.spelling.clear()
        self.token_starts.clear()
        marks: int32_t = 0
        for token in tokens[:count]:
            self.token_starts.push_back(self.spelling.size())
            self.spelling.append(self.table.pieces[token & ~IN_DOUBT])
            marks |= token
        text: Text = cython.cast(Text, self.spelling.data())
        if marks & IN_DOUBT:
            return self.segmenter.segment(text, self.spelling.size())
        starts: cython.pointer[int32_t] = self.token_starts.data()
        return self.segmenter.join(Run(text, self.spelling.size(), tokens, starts, count))

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def free_scratch(self) -> cython.int:
        if self.spelling.capacity() > KEPT_BYTES:
            self.segmenter.free_scratch()
            self.spelling.clear()
            self.spelling.shrink_to_fit()
            self.token_starts.clear()
            self.token_starts.shrink_to_fit()
        if self.edges.size() > KEPT_IDS:
            self.edges.clear()
            self.edges.shrink_to_fit()
        self.words.free_scratch()
        return Stage.free_scratch(self)
