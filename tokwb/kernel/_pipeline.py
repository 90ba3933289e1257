# mypy: disable-error-code="attr-defined,has-type,index,misc,no-any-return,operator"
# mypy: disable-error-code="untyped-decorator,valid-type"
"""What a published tokenizer does before it cuts words: added tokens, normalising, and spaces.

    text -> raw tokens -> normalizer -> spacing -> normalised tokens -> spacing -> words

What our steps cannot do exactly is `DECLINED`, and the library encodes the whole text.
"""

from collections.abc import Callable, Mapping

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t
from cython.cimports.tokwb.kernel._normalizer import LEAD, Normalizer
from cython.cimports.tokwb.kernel._trie import Match, Trie, longest_match
from cython.cimports.tokwb.kernel._word_encoder import Stage
from cython.cimports.tokwb.kernel.primitives import Size, Text
from cython.cimports.tokwb.kernel.utf8_lines import find

from tokwb import limits

KEPT_BYTES = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES)
SPACE = cython.declare(cython.const[uint8_t], 0x20)

# As `tokenizer/pipeline.py` has them.
NO_TOKEN = cython.declare(cython.const[int32_t], -1)
DECLINED = cython.declare(cython.const[int32_t], -2)

Span = cython.struct(start=Size, end=Size)
Token = cython.struct(id=int32_t, start=Size, end=Size)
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
