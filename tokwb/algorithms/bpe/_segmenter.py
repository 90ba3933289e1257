# mypy: disable-error-code="attr-defined,index,misc,untyped-decorator,valid-type"
"""BPE encoding: start from characters, and apply the merge of lowest rank until none applies."""

import os
from collections.abc import Iterable, Mapping, Sequence

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libcpp.queue import priority_queue
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.algorithms.bpe.merge_index import (
    MergeIndex,
    MergeSlot,
    fill_index,
    merge_key,
    slot_for,
)
from cython.cimports.tokwb.algorithms.bpe.whole_words import (
    NO_PIECE,
    WholeWords,
    fill_whole_words,
    whole_piece,
)
from cython.cimports.tokwb.kernel._segmenter import Run, Segmenter, Splits
from cython.cimports.tokwb.kernel.primitives import (
    Character,
    Size,
    Text,
    Word,
    character_at,
    prefetch,
)
from cython.cimports.tokwb.kernel.randomness import next_uniform
from cython.cimports.tokwb.kernel.utf8_lines import is_utf8

NO_MERGE = cython.declare(cython.const[int64_t], 0x7FFFFFFFFFFFFFFF)
SHORT_WORD = cython.declare(cython.const[cython.int], 32)  # up to here a scan beats a heap

# `turn` orders the merges: the rank of this token with the next one, then the position.
Token = cython.struct(turn=int64_t, piece=int32_t, joined=int32_t, before=int32_t, after=int32_t)
Span = cython.struct(start=int32_t, end=int32_t)  # the tokens of one word
Lookup = cython.struct(slot=cython.pointer[MergeSlot], key=uint64_t, at=int32_t)


@cython.final
@cython.cclass
class MergeTable:
    """Never changes once made, so threads share it."""

    merges: MergeIndex
    character_ids: vector[int32_t]  # by code point; -1 where there is no piece
    byte_ids: vector[int32_t]  # -1 for a byte that is dropped
    whole_words: WholeWords

    def __init__(
        self,
        merges: Iterable[tuple[int, int, int, int]],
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
        self.character_ids.resize(max(character_ids, default=-1) + 1, -1)
        for code, id_ in character_ids.items():
            self.character_ids[code] = id_
        self.byte_ids = byte_ids
        fill_whole_words(cython.address(self.whole_words), whole_words)


@cython.final
@cython.cclass
class BpeSegmenter(Segmenter):
    table: MergeTable
    # A linked list, in which a merged token keeps its left part's place. Before and after each word
    # is a token that merges with nothing, so that no step tests for an end.
    tokens: vector[Token]
    count: int32_t
    words: vector[Span]
    unfinished: vector[Span]
    lookups: Lookup[128]  # started, and not yet finished
    lookup_count: cython.size_t
    queue: priority_queue[int64_t]  # turns, negated because the largest comes out first

    def __init__(self, table: MergeTable) -> None:
        self.table, self.takes_batches = table, True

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
        self.start_afresh()
        self.spell(word, size, True)
        return self.finish_only_word()

    def unbuilt_wide_words(self) -> list[str]:
        """Those of `whole_words` that the merges do not give, with three bytes at either end."""
        words: cython.pointer[WholeWords] = cython.address(self.table.whole_words)
        found = []
        for word in words.slots:
            text: Text = cython.cast(Text, words.spellings.data()) + word.start
            is_wide = word.size >= 3 and 0xE0 in (text[0] & 0xF0, text[word.size - 3] & 0xF0)
            if is_wide and is_utf8(text, word.size):
                self.start_afresh()
                self.spell(text, word.size, False)
                self.finish_only_word()
                if self.ids.size() != 1 or self.ids[0] != word.piece:
                    found.append(text[: word.size].decode())
        return found

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def join(self, run: Run) -> cython.int:
        self.start_afresh()
        self.make_room(run.count + 1)
        for piece in run.tokens[: run.count]:
            self.append(piece)
        self.end_word(1)
        return self.finish_only_word()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment_all(
        self, words: cython.pointer[cython.const[Word]], count: Size, splits: cython.pointer[Splits]
    ) -> cython.int:
        self.start_afresh()
        for at in range(count):
            self.spell(words[at].text, words[at].size, True)
        self.merge_all()
        for word in self.words:
            self.write_ids(word, cython.address(splits.ids))
            splits.ends.push_back(splits.ids.size())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def start_afresh(self) -> cython.int:
        self.words.clear()
        self.unfinished.clear()
        self.count = self.lookup_count = 0
        self.make_room(1)
        self.append(NO_PIECE)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def make_room(self, more: Size) -> cython.int:
        if cython.cast(Size, self.tokens.size()) < self.count + more:
            self.tokens.resize(self.count + more)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def finish_only_word(self) -> cython.int:
        self.merge_all()
        self.ids.clear()
        return self.write_ids(self.words[0], cython.address(self.ids))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def write_ids(self, word: Span, ids: cython.pointer[vector[int32_t]]) -> cython.int:
        at: int32_t = word.start
        while at < word.end:
            ids.push_back(self.tokens[at].piece)
            at = self.tokens[at].after
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def spell(self, word: Text, size: Size, may_be_whole: cython.bint) -> cython.int:
        """Add a word to `words`: as its characters, unless it is one of `whole_words`."""
        self.make_room(size + 1)
        start: int32_t = self.count
        whole_words: cython.pointer[WholeWords] = cython.address(self.table.whole_words)
        piece: int32_t = whole_piece(whole_words, word, size) if may_be_whole else NO_PIECE
        if piece != NO_PIECE:
            self.append(piece)
        elif self.table.character_ids.empty():  # a word of bytes may end inside a character
            self.append_bytes(word, size)
        else:
            self.append_characters(word, size)
        return self.end_word(start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def end_word(self, start: int32_t) -> cython.int:
        self.words.push_back(Span(start, self.count))
        self.append(NO_PIECE)
        for token in range(start, self.count - 2):
            self.start_lookup(token)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def append_characters(self, word: Text, size: Size) -> cython.void:
        """One token a character, or one a byte for a character that has no piece."""
        at: Size = 0
        while at < size:
            character: Character = character_at(word + at)
            known: cython.bint = character.code < self.table.character_ids.size()
            if known and self.table.character_ids[character.code] >= 0:
                self.append(self.table.character_ids[character.code])
            else:
                self.append_bytes(word + at, character.size)
            at += character.size

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def append_bytes(self, text: Text, size: Size) -> cython.void:
        for at in range(size):
            if self.table.byte_ids[text[at]] >= 0:
                self.append(self.table.byte_ids[text[at]])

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
    def start_lookup(self, at: int32_t) -> cython.void:
        """Ask memory whether, and when, the token at `at` merges with the next."""
        if self.lookup_count == cython.sizeof(self.lookups) // cython.sizeof(Lookup):
            self.finish_lookups()
        token: cython.pointer[Token] = cython.address(self.tokens[at])
        index: cython.pointer[MergeIndex] = cython.address(self.table.merges)
        key: uint64_t = merge_key(index, token.piece, self.tokens[token.after].piece)
        slot: cython.pointer[MergeSlot] = slot_for(index, key)
        prefetch(slot)
        self.lookups[self.lookup_count] = Lookup(slot, key, at)
        self.lookup_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def finish_lookups(self) -> cython.void:
        """Every `turn` is up to date afterwards."""
        for lookup in self.lookups[: self.lookup_count]:
            # `NO_MERGE` or 0. Compilers make a branch of any plainer way, and it is a toss-up.
            differ: uint64_t = lookup.slot.key ^ lookup.key
            missing: int64_t = -((differ | -differ) >> 63) >> 1
            token: cython.pointer[Token] = cython.address(self.tokens[lookup.at])
            token.turn = cython.cast(int64_t, lookup.slot.rank) << 32 | lookup.at | missing
            token.joined = lookup.slot.result
        self.lookup_count = 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def merge(self, at: int32_t) -> cython.void:
        """Join the token at `at` with the next. Two turns then wait for `finish_lookups`."""
        token: cython.pointer[Token] = cython.address(self.tokens[at])
        self.tokens[token.after].turn = NO_MERGE
        token.piece = token.joined
        token.after = self.tokens[token.after].after
        self.tokens[token.after].before = at
        self.start_lookup(at)
        self.start_lookup(token.before)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_all(self) -> cython.int:
        for word in self.words:
            if word.end - word.start > SHORT_WORD:
                self.merge_by_heap(word)
            else:
                self.unfinished.push_back(word)
        self.merge_by_scanning()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def merge_by_scanning(self) -> cython.void:
        """Finish the short words. They take turns, so that their waits for memory overlap."""
        while not self.unfinished.empty():
            self.finish_lookups()
            kept: cython.size_t = 0
            for word in self.unfinished:
                turn: int64_t = NO_MERGE
                for token in self.tokens.data()[word.start : word.end]:
                    turn = min(turn, token.turn)
                if turn != NO_MERGE:
                    self.merge(cython.cast(int32_t, turn))
                    self.unfinished[kept] = word
                    kept += 1
            self.unfinished.erase(self.unfinished.begin() + kept, self.unfinished.end())

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def merge_by_heap(self, word: Span) -> cython.int:
        """The queue holds every current turn, and stale ones that are skipped as they come out."""
        self.finish_lookups()
        for at in range(word.start, word.end):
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
        self.finish_lookups()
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
        self.plain.start_afresh()
        self.plain.spell(word, size, self.dropout == 0)
        self.plain.finish_lookups()
        self.ids.clear()
        for at in range(self.plain.count):
            self.plain.enqueue(at)
        while True:
            turn: int64_t = self.first_survivor()
            if turn == NO_MERGE:
                return self.plain.write_ids(self.plain.words[0], cython.address(self.ids))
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
