# mypy: disable-error-code="attr-defined,misc,untyped-decorator"
"""BPE encoding: start from characters, and apply the merge of lowest rank until none applies."""

import os
from collections.abc import Mapping, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libcpp.queue import priority_queue
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.unordered_map import unordered_map
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.algorithms.bpe.merge_index import (
    MergeIndex,
    MergeSlot,
    fill_index,
    merge_key,
    slot_for,
)
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel.primitives import Character, Size, Text, character_at
from cython.cimports.tokwb.kernel.randomness import next_uniform

NO_MERGE = cython.declare(cython.const[int64_t], 0x7FFFFFFFFFFFFFFF)
SHORT_WORD = cython.declare(cython.const[cython.int], 32)  # up to here a scan beats a heap

# `turn` orders the merges: the rank of this token with the next one, then the position.
Token = cython.struct(turn=int64_t, piece=int32_t, joined=int32_t, before=int32_t, after=int32_t)


@cython.final
@cython.cclass
class MergeTable:
    """Never changes once made, so threads share it."""

    merges: MergeIndex
    character_ids: vector[int32_t]  # by code point; -1 where there is no piece
    byte_ids: vector[int32_t]  # -1 for a byte that is dropped
    whole_words: unordered_map[string, int32_t]  # pieces that are looked up, not built by merges

    def __init__(
        self,
        merges: Sequence[tuple[int, int, int, int]],
        character_ids: Mapping[int, int],
        byte_ids: Sequence[int],
        whole_words: Mapping[bytes, int],
    ) -> None:
        self.merges.salt = int.from_bytes(os.urandom(8)) | 1
        slots = cython.declare(vector[MergeSlot])
        for merge in merges:
            key: uint64_t = merge_key(cython.address(self.merges), merge[1], merge[2])
            slots.push_back(MergeSlot(key, merge[0], merge[3]))
        fill_index(cython.address(self.merges), slots)
        self.character_ids.resize(max(character_ids, default=0) + 1, -1)
        for code, id_ in character_ids.items():
            self.character_ids[code] = id_
        self.byte_ids = byte_ids
        self.whole_words = whole_words


@cython.final
@cython.cclass
class BpeSegmenter(Segmenter):
    table: MergeTable
    # A linked list, in which a merged token keeps its left part's place. The token at `count`
    # merges with nothing, and closes the list into a ring, so that no step tests for an end.
    tokens: vector[Token]
    count: int32_t
    queue: priority_queue[int64_t]  # turns, negated because the largest comes out first

    def __init__(self, table: MergeTable) -> None:
        self.table = table

    def free_scratch(self) -> None:
        super().free_scratch()
        self.tokens.clear()
        self.tokens.shrink_to_fit()
        fresh = cython.declare(priority_queue[int64_t])
        self.queue.swap(fresh)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        if self.take_whole(word, size):
            return 0
        self.spell(word, size)
        if self.count <= SHORT_WORD:
            self.merge_by_scanning()
        else:
            self.merge_by_heap()
        return self.write_ids(cython.address(self.ids))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def take_whole(self, word: Text, size: Size) -> cython.int:
        """If the word is one of `whole_words`, leave its id in `self.ids` and return 1."""
        if self.table.whole_words.empty():
            return 0
        found = self.table.whole_words.find(string(cython.cast(cython.p_char, word), size))
        if found == self.table.whole_words.end():
            return 0
        self.ids.assign(1, cython.operator.dereference(found).second)
        return 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def write_ids(self, ids: cython.pointer[vector[int32_t]]) -> cython.int:
        ids.clear()
        at: int32_t = 0
        while at < self.count:
            ids.push_back(self.tokens[at].piece)
            at = self.tokens[at].after
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell(self, word: Text, size: Size) -> cython.int:
        """One token a character, or one a byte for a character that has no piece."""
        if cython.cast(Size, self.tokens.size()) <= size:
            self.tokens.resize(size + 1)
        self.count = 0
        at: Size = 0
        while at < size:
            character: Character = character_at(word + at)
            known: cython.bint = character.code < self.table.character_ids.size()
            if known and self.table.character_ids[character.code] >= 0:
                self.append(self.table.character_ids[character.code])
            else:
                for byte in range(at, at + character.size):
                    if self.table.byte_ids[word[byte]] >= 0:
                        self.append(self.table.byte_ids[word[byte]])
            at += character.size
        self.tokens[self.count] = Token(NO_MERGE, -1, -1, self.count - 1, 0)
        self.tokens[0].before = self.count
        for token in range(self.count):
            self.look_up(token)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def append(self, piece: int32_t) -> cython.void:
        self.tokens[self.count] = Token(NO_MERGE, piece, -1, self.count - 1, self.count + 1)
        self.count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def look_up(self, at: int32_t) -> cython.void:
        """Note whether, and when, the token at `at` merges with the next."""
        token: cython.pointer[Token] = cython.address(self.tokens[at])
        index: cython.pointer[MergeIndex] = cython.address(self.table.merges)
        key: uint64_t = merge_key(index, token.piece, self.tokens[token.after].piece)
        slot: cython.pointer[MergeSlot] = slot_for(index, key)
        missing: int64_t = NO_MERGE * (slot.key != key)  # a branch here could not be predicted
        token.turn = cython.cast(int64_t, slot.rank) << 32 | at | missing
        token.joined = slot.result

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def merge(self, at: int32_t) -> cython.void:
        """Join the token at `at` with the next. Every `turn` is up to date afterwards."""
        token: cython.pointer[Token] = cython.address(self.tokens[at])
        self.tokens[token.after].turn = NO_MERGE
        token.piece = token.joined
        token.after = self.tokens[token.after].after
        self.tokens[token.after].before = at
        self.look_up(at)
        self.look_up(token.before)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def merge_by_scanning(self) -> cython.void:
        while True:
            turn: int64_t = NO_MERGE
            for at in range(self.count):
                turn = min(turn, self.tokens[at].turn)
            if turn == NO_MERGE:
                return
            self.merge(cython.cast(int32_t, turn))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_by_heap(self) -> cython.int:
        """The queue holds every current turn, and stale ones that are skipped as they come out."""
        for at in range(self.count):
            self.enqueue(at)
        while not self.queue.empty():
            turn: int64_t = -self.queue.top()
            self.queue.pop()
            left: int32_t = cython.cast(int32_t, turn)
            if self.tokens[left].turn == turn:
                self.merge_and_enqueue(left)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_and_enqueue(self, at: int32_t) -> cython.int:
        self.merge(at)
        self.enqueue(at)
        return self.enqueue(self.tokens[at].before)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def enqueue(self, at: int32_t) -> cython.int:
        if self.tokens[at].turn != NO_MERGE:
            self.queue.push(-self.tokens[at].turn)
        return 0


@cython.final
@cython.cclass
class DropoutSegmenter(Segmenter):
    """BPE-dropout (Provilkov et al. 2020). At each step every possible merge is dropped with some
    probability, and the first of the rest is made. A step that drops them all ends the word.
    """

    plain: BpeSegmenter
    dropout: cython.double
    dropped: vector[int64_t]  # the turns that this step has passed over
    state = cython.declare(uint64_t, visibility="readonly")

    def __init__(self, table: MergeTable, dropout: float, state: int) -> None:
        self.plain, self.dropout, self.state = BpeSegmenter(table), dropout, state

    def free_scratch(self) -> None:
        super().free_scratch()
        self.dropped.clear()
        self.dropped.shrink_to_fit()
        self.plain.free_scratch()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        if self.dropout == 0 and self.plain.take_whole(word, size):
            self.ids = self.plain.ids
            return 0
        self.plain.spell(word, size)
        for at in range(self.plain.count):
            self.plain.enqueue(at)
        while True:
            turn: int64_t = self.first_survivor()
            if turn == NO_MERGE:
                return self.plain.write_ids(cython.address(self.ids))
            for dropped in self.dropped:
                self.plain.queue.push(-dropped)
            self.plain.merge_and_enqueue(cython.cast(int32_t, turn))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def first_survivor(self) -> int64_t:
        """Merges after the first survivor cannot matter, so no lot is drawn for them."""
        self.dropped.clear()
        while not self.plain.queue.empty():
            turn: int64_t = -self.plain.queue.top()
            self.plain.queue.pop()
            # Where merges share a rank, a turn can be queued twice; it gets one chance.
            repeated: cython.bint = not self.dropped.empty() and self.dropped.back() == turn
            if self.plain.tokens[cython.cast(int32_t, turn)].turn == turn and not repeated:
                if next_uniform(cython.address(self.state)) >= self.dropout:
                    return turn
                self.dropped.push_back(turn)
        return NO_MERGE
