# mypy: disable-error-code="attr-defined,has-type,index,misc,no-any-return,operator"
# mypy: disable-error-code="untyped-decorator,valid-type"
"""What a published tokenizer does before it cuts words: added tokens, normalising, and spaces.

    text -> raw tokens -> normalizer -> spacing -> normalised tokens -> spacing -> words

Nothing here knows a normal form. A normalizer nearly always maps one character to a string, so its
own library is asked once about each, and the answer is kept. What cannot be done that way is
`DECLINED`, and the library encodes the whole text.
"""

from collections.abc import Callable, Mapping

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.unordered_map import unordered_map
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._trie import Match, Trie, longest_match
from cython.cimports.tokwb.kernel._word_encoder import Stage
from cython.cimports.tokwb.kernel.primitives import (
    PADDING,
    Character,
    Size,
    Text,
    Word,
    character_at,
)
from cython.cimports.tokwb.kernel.utf8_lines import find

from tokwb import limits

KEPT_BYTES = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES)
SPACE = cython.declare(cython.const[uint8_t], 0x20)
NOT_ASCII = cython.declare(cython.const[uint8_t], 0x80)
LEAD = cython.declare(cython.const[cython.int], 2)  # bytes before a normalised text, for spaces
LONGEST_CLUSTER = cython.declare(cython.const[cython.int], 64)
KEPT_CLUSTERS = cython.declare(cython.const[cython.size_t], 1 << 16)
RUN_BYTES = cython.declare(cython.const[Size], 4096)

# As `tokenizer/pipeline.py` has them.
NO_TOKEN = cython.declare(cython.const[int32_t], -1)
DECLINED = cython.declare(cython.const[int32_t], -2)
ATTACHES = cython.declare(cython.const[uint8_t], 1)
JOINS_NEXT = cython.declare(cython.const[uint8_t], 2)
IS_KNOWN = cython.declare(cython.const[uint8_t], 4)
IS_UNUSUAL = cython.declare(cython.const[uint8_t], 8)  # it is declined, or gives a long text

Span = cython.struct(start=Size, end=Size)
Token = cython.struct(id=int32_t, start=Size, end=Size)
Replacement = cython.struct(text=uint8_t[6], size=uint8_t, flags=uint8_t)
Spacing = cython.struct(
    collapse=cython.bint,
    strip_left=cython.bint,
    strip_right=cython.bint,
    prefix=cython.bint,
    prefix_if_lacking=cython.bint,
    prefix_only_first=cython.bint,
)


@cython.final
@cython.cclass
class TokenFinder:
    """Finds the leftmost of some tokens, and of those the longest. Threads share it."""

    trie: Trie
    initial_count: cython.int  # how many bytes start a token
    initial: uint8_t  # one of them
    may_start: uint8_t[1 << 16]  # by two bytes

    def __init__(self, token_ids: Mapping[bytes, int]) -> None:
        self.trie = Trie(token_ids)
        initials = {token[0] for token in token_ids}
        self.initial_count, self.initial = len(initials), max(initials, default=0)
        for token in token_ids:
            for second in token[1:2] or range(256):
                self.may_start[token[0] << 8 | second] = True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def first_in(self, text: Text, at: Size, end: Size) -> Token:
        """With none, `NO_TOKEN` at the end of the text, which is padded."""
        while self.initial_count and (at := self.next_candidate(text, at, end)) < end:
            match: Match = longest_match(self.trie.nodes.data(), text, at, end)
            if match.piece != NO_TOKEN:
                return Token(match.piece, at, match.end)
            at += 1
        return Token(NO_TOKEN, end, end)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def next_candidate(self, text: Text, at: Size, end: Size) -> Size:
        if self.initial_count == 1 and self.initial != SPACE:
            return find(text, at, end, self.initial)
        while at < end and not self.may_start[text[at] << 8 | text[at + 1]]:
            at += 1
        return at


@cython.final
@cython.cclass
class Normalizer:
    """Replaces each cluster by what `ask` gives for it: its UTF-8, or None, and its flags.

    A cluster is a character with those after it that have the flag `ATTACHES`. One that
    `JOINS_NEXT` also takes in the next that does not attach.
    """

    ask: object
    ascii_map: uint8_t[256]  # `NOT_ASCII` unless the byte is a character that gives one byte
    keeps_ascii: cython.bint
    by_code: vector[Replacement]
    by_cluster: unordered_map[string, string]  # 0xFF if it is declined
    text: vector[uint8_t]  # from `LEAD` on: the result, then padding
    size: Size

    def __init__(self, ask: Callable[[str], tuple[bytes | None, int]]) -> None:
        self.ask, self.keeps_ascii = ask, True
        for byte in range(256):
            is_plain = byte < NOT_ASCII and self.flags_of(byte) == IS_KNOWN
            is_plain = is_plain and self.by_code[byte].size == 1
            self.ascii_map[byte] = self.by_code[byte].text[0] if is_plain else NOT_ASCII
            self.keeps_ascii &= byte >= NOT_ASCII or self.ascii_map[byte] == byte

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def learn(self, text: Text, size: Size) -> cython.int:
        """Ask about all new characters at once. Threads that did so one by one would take turns."""
        new = cython.declare(vector[uint32_t])
        at: Size = 0
        while at < size:
            character: Character = character_at(text + at)
            if not self.is_known(character.code):
                new.push_back(character.code)
            at += character.size if character.size > 1 else ascii_run(text + at, size - at)
        if not new.empty():
            with cython.gil:
                for code in new:
                    self.flags_of(code)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def normalize(self, text: Text, at: Size, end: Size) -> cython.bint:
        """False if a cluster is declined."""
        self.size = LEAD
        self.make_room(0)
        while 0 <= at < end:
            size: Size = min(end - at, RUN_BYTES)
            self.make_room(3 * size)  # a character of two bytes gives six at most
            if text[at] < NOT_ASCII:
                at += self.append_ascii(text + at, size, at + size == end)
            else:
                at += self.append_others(text + at, size, at + size == end)
            if at < end:
                at = self.append_cluster(text, at, end)
        return at == end

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def make_room(self, more: Size) -> cython.int:
        if cython.cast(Size, self.text.size()) < self.size + more + PADDING:
            self.text.resize(self.size + more + PADDING)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def append_ascii(self, text: Text, size: Size, is_all: cython.bint) -> Size:
        """Map what `ascii_map` can, but for a last byte that something may attach to."""
        out: cython.pointer[uint8_t] = self.text.data() + self.size
        ascii_map: Text = self.ascii_map
        at: Size = ascii_run(text, size) if self.keeps_ascii else 0
        memcpy(out, text, at)
        while at < size and (byte := ascii_map[text[at]]) != NOT_ASCII:
            out[at] = byte
            at += 1
        at -= at > 0 and not (is_all and at == size)
        self.size += at
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def append_others(self, text: Text, size: Size, is_all: cython.bint) -> Size:
        """The same past ASCII, by `by_code`."""
        out: cython.pointer[uint8_t] = self.text.data() + self.size
        at: Size = 0
        last_size = last_written = cython.cast(Size, 0)
        while at < size and text[at] >= NOT_ASCII:
            character: Character = character_at(text + at)
            if not self.is_known(character.code) or self.by_code[character.code].flags != IS_KNOWN:
                break
            new: Replacement = self.by_code[character.code]
            memcpy(out, cython.address(new), cython.sizeof(Replacement))  # one instruction
            last_size, last_written = character.size, new.size
            at, out = at + last_size, out + last_written
        if not (is_all and at == size):
            at, out = at - last_size, out - last_written
        self.size = out - self.text.data()
        return at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append_cluster(self, text: Text, start: Size, end: Size) -> Size:
        """Return where the cluster at `start` ends, or `DECLINED`."""
        first: Character = character_at(text + start)
        flags: uint8_t = self.flags_of(first.code)
        stop: Size = self.cluster_end(text, start + first.size, end, flags & JOINS_NEXT)
        alone: Text = self.by_code[first.code].text
        new: Word = Word(alone, self.by_code[first.code].size)
        if stop - start > LONGEST_CLUSTER:
            return DECLINED
        if stop - start > first.size or flags & IS_UNUSUAL:
            self.look_up(Word(text + start, stop - start), cython.address(new))
        if new.size and new.text[0] == 0xFF:
            return DECLINED
        self.make_room(new.size)
        memcpy(self.text.data() + self.size, new.text, new.size)
        self.size += new.size
        return stop

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def cluster_end(self, text: Text, at: Size, end: Size, joins: uint8_t) -> Size:
        while at < end:
            character: Character = character_at(text + at)
            flags: uint8_t = self.flags_of(character.code)
            if not (joins or flags & ATTACHES):
                break
            joins = flags & JOINS_NEXT or (joins and flags & ATTACHES)
            at += character.size
        return at

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def is_known(self, code: uint32_t) -> cython.bint:
        return code < self.by_code.size() and self.by_code[code].flags != 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def flags_of(self, code: uint32_t) -> cython.int:
        """Afterwards `by_code` knows the character."""
        if not self.is_known(code):
            with cython.gil:
                self.ask_about(code)
        return self.by_code[code].flags

    @cython.cfunc
    def ask_about(self, code: uint32_t) -> cython.int:
        new, flags = self.ask(chr(code))
        self.by_code.resize(max(self.by_code.size(), cython.cast(cython.size_t, code + 1)))
        entry: cython.pointer[Replacement] = cython.address(self.by_code[code])
        if new is None or len(new) > 6:
            new, flags = b"", flags | IS_UNUSUAL
        memcpy(entry.text, cython.cast(cython.p_const_char, new), len(new))
        entry.size, entry.flags = len(new), flags | IS_KNOWN
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def look_up(self, cluster: Word, new: cython.pointer[Word]) -> cython.int:
        if self.by_cluster.size() > KEPT_CLUSTERS:
            self.by_cluster.clear()
        key: string = string(cython.cast(cython.p_const_char, cluster.text), cluster.size)
        if not self.by_cluster.count(key):
            with cython.gil:
                answer = self.ask(cluster.text[: cluster.size].decode())[0]
                spelled: string = b"\xff" if answer is None else answer
                self.by_cluster[key] = spelled
        kept: cython.pointer[string] = cython.address(self.by_cluster[key])
        new[0] = Word(cython.cast(Text, kept.data()), kept.size())
        return 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def ascii_run(text: Text, size: Size) -> Size:
    """How many bytes at the start of a padded text are ASCII."""
    eight = cython.declare(uint64_t)
    high_bits: uint64_t = 0x8080808080808080
    at: Size = 0
    while at < size:
        memcpy(cython.address(eight), text + at, 8)
        if eight & high_bits:
            break
        at += 8
    while at < size and text[at] < NOT_ASCII:
        at += 1
    return min(at, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def spaced(text: cython.pointer[uint8_t], span: Span, how: Spacing, is_first: cython.bint) -> Span:
    """Apply `how` in place. A space that is put before the span overwrites the byte there."""
    if how.collapse:
        span.end = collapsed(text, span)
    while how.strip_left and span.start < span.end and text[span.start] == SPACE:
        span.start += 1
    while how.strip_right and span.start < span.end and text[span.end - 1] == SPACE:
        span.end -= 1
    lacks: cython.bint = text[span.start] != SPACE and (is_first or not how.prefix_only_first)
    if span.start < span.end and (how.prefix or (how.prefix_if_lacking and lacks)):
        span.start -= 1
        text[span.start] = SPACE
    return span


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def collapsed(text: cython.pointer[uint8_t], span: Span) -> Size:
    """Leave one space of each run, and return the new end."""
    doubled: uint8_t = 0
    for at in range(span.start + 1, span.end):  # compilers do this many bytes at a time
        doubled |= (text[at] == SPACE) & (text[at - 1] == SPACE)
    if not doubled:
        return span.end
    end: Size = span.start
    before: uint8_t = 0
    for at in range(span.start, span.end):
        byte: uint8_t = text[at]
        text[end] = byte
        end += (byte != SPACE) | (before != SPACE)
        before = byte
    return end


@cython.final
@cython.cclass
class Pipeline(Stage):
    """One thread's run of the `Steps` of `tokenizer/pipeline.py`."""

    raw_tokens: TokenFinder
    normalizer: Normalizer
    after_normalizer: Spacing
    normalized_tokens: TokenFinder
    before_words: Spacing
    words: Stage
    fused: int32_t  # a run of this id becomes one
    by_library: object

    def __init__(
        self,
        steps: object,
        finders: tuple[TokenFinder, TokenFinder],
        by_library: Callable[[str], list[int]],
    ) -> None:
        self.raw_tokens, self.normalized_tokens = finders
        self.normalizer, self.words = Normalizer(steps.replacement_of), steps.new_words()
        self.after_normalizer = steps.after_normalizer._asdict()
        self.before_words = steps.before_words._asdict()
        self.fused, self.by_library = steps.fused_id, by_library

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def prepare(self, text: Text, size: Size) -> cython.int:
        return self.normalizer.learn(text, min(size, cython.cast(Size, KEPT_BYTES)))

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def encode(self, text: Text, start: Size, end: Size) -> cython.int:
        # `words` borrows our ids meanwhile, so that none is copied.
        self.ids.swap(self.words.ids)
        self.words.id_count = self.id_count
        if not self.encode_raw(text, start, end):
            self.words.id_count = self.id_count
            with cython.gil:
                for id_ in self.by_library(text[start:end].decode()):
                    self.append(id_)
        self.ids.swap(self.words.ids)
        self.id_count = self.words.id_count
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def free_scratch(self) -> cython.int:
        if self.normalizer.text.size() > KEPT_BYTES:
            self.normalizer.text.clear()
            self.normalizer.text.shrink_to_fit()
        self.words.free_scratch()
        return Stage.free_scratch(self)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_raw(self, text: Text, start: Size, end: Size) -> cython.bint:
        """False if anything is declined."""
        at: Size = start
        while at < end:
            token: Token = self.raw_tokens.first_in(text, at, end)
            if token.id == DECLINED or not self.normalizer.normalize(text, at, token.start):
                return False
            if not self.encode_normalized(at == start):
                return False
            self.append(token.id)
            at = token.end
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_normalized(self, is_first: cython.bint) -> cython.bint:
        text: cython.pointer[uint8_t] = self.normalizer.text.data()
        rest: Span = spaced(text, Span(LEAD, self.normalizer.size), self.after_normalizer, is_first)
        while rest.start < rest.end:
            token: Token = self.normalized_tokens.first_in(text, rest.start, rest.end)
            if token.id == DECLINED:
                return False
            stretch: Span = spaced(text, Span(rest.start, token.start), self.before_words, is_first)
            first_id: Size = self.words.id_count
            self.words.encode(text, stretch.start, stretch.end)
            if self.fused != NO_TOKEN:
                self.fuse_from(first_id)
            self.append(token.id)
            rest.start, is_first = token.end, False
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fuse_from(self, first: Size) -> cython.void:
        ids: cython.pointer[int32_t] = self.words.ids.data()
        fused: int32_t = self.fused
        before: int32_t = NO_TOKEN
        for id_ in ids[first : self.words.id_count]:
            ids[first] = id_
            first += (id_ != fused) | (before != fused)
            before = id_
        self.words.id_count = first

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(-1)
    def append(self, id_: int32_t) -> cython.int:
        if id_ != NO_TOKEN:
            if cython.cast(Size, self.words.ids.size()) <= self.words.id_count:
                self.words.ids.resize(self.words.id_count + 1)
            self.words.ids[self.words.id_count] = id_
            self.words.id_count += 1
        return 0
