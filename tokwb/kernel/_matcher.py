# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""Cutting words by patterns that have no scanner of their own, and by several patterns in a row.

A pattern is a program of steps, built from its end. A step leads only to older ones, so the
matcher's recursion is no deeper than the program is long, whatever the text.
"""

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._scanner import MOST_WORDS, Scanner
from cython.cimports.tokwb.kernel.primitives import Character, Size, Text, character_at

ANYWHERE = cython.declare(cython.const[uint32_t], 1)  # the set of every character and of the end
NO_MATCH = cython.declare(cython.const[Size], -1)
LONG_RUN = 1000
MOST_TRIES = 30 * LONG_RUN  # to give back a long run in each choice, but not one within another

Step = cython.struct(
    then=Size,  # step 0 ends a match
    otherwise=Size,  # -1 unless the step is a choice
    members=uint32_t,  # of its run
    least=Size,
    most=Size,  # -1 for no limit
    gives_back=cython.bint,
    not_before=uint32_t,
    # What is known of the program from this step on.
    first=uint32_t,  # the sets that a match can start with
    needed=uint32_t,  # a match holds a character of these; `ANYWHERE` if it can be empty
    tries=Size,  # the most steps that it takes to fail, on runs of `LONG_RUN`; 0 if it cannot fail
)
Subject = cython.struct(text=Text, size=Size, sets_of=cython.pointer[uint32_t], by_byte=cython.bint)


@cython.final
@cython.cclass
class Matcher(Scanner):
    """Takes each match for a word, and each stretch between matches.

    `sets` has a mask for each code point, or with `by_byte` for each byte, which then counts as a
    character. A method `add_...` gives the number of its step, or raises `ValueError`.
    """

    steps: vector[Step]
    sets: uint32_t[::1]
    by_byte: cython.bint

    def __init__(self, sets: object, by_byte: bool) -> None:
        self.sets, self.by_byte = sets, by_byte
        self.steps.push_back(Step(0, -1, 0, 0, 0, False, 0, ANYWHERE, ANYWHERE, 0))

    def add_run(self, members: int, least: int, most: int, possessive: bool, then: int) -> int:
        rest: Step = self.steps[then]
        gives_back = rest.tries > 0 and not possessive
        first, needed = (members, members) if least else (members | rest.first, rest.needed)
        tries = least + rest.tries * (LONG_RUN if most < 0 else most - least + 1)
        return self.add(Step(then, -1, members, least, most, gives_back, 0, first, needed, tries))

    def add_not_before(self, members: int, then: int) -> int:
        rest: Step = self.steps[then]
        tries = 1 + rest.tries
        return self.add(Step(then, -1, 0, 0, 0, False, members, rest.first, rest.needed, tries))

    def add_choice(self, then: int, otherwise: int) -> int:
        one, other = self.steps[then], self.steps[otherwise]
        first, needed = one.first | other.first, one.needed | other.needed
        tries = one.tries + other.tries if one.tries and other.tries else 0
        return self.add(Step(then, otherwise, 0, 0, 0, False, 0, first, needed, tries))

    @cython.cfunc
    def add(self, step: Step) -> int:
        if step.tries > MOST_TRIES:
            raise ValueError("the pattern may backtrack too much")
        self.steps.push_back(step)
        return self.steps.size() - 1

    def finish(self, by_pairs: bool) -> None:
        """The last step added is the start. `by_pairs` is for patterns that suit sure cuts."""
        if self.steps.back().needed & ANYWHERE:
            raise ValueError("the pattern may match nothing")
        if by_pairs:
            self._learn_pairs()
            self.pairs.class_of[ord("~")] = 0  # llama.cpp does not take it for a symbol

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: Text, start: Size, size: Size) -> Size:
        s: Subject = Subject(text, size, cython.address(self.sets[0]), self.by_byte)
        step = cython.address(self.steps.back())
        at: Size = start
        while (at := next_of(s, at, step.first)) < size:
            end: Size = match(cython.address(s), self.steps.data(), step, at)
            if end != NO_MATCH:
                return end if at == start else at
            at += unit_at(s, at).size
            while step.least and step.most < 0 and sets_at(s, at) & step.members:
                at += unit_at(s, at).size  # from within its first run, it would fail the same way
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def unmatched_until(self, text: Text, start: Size, size: Size) -> Size:
        """No match fits between `start` and this place, however the text is cut."""
        s: Subject = Subject(text, size, cython.address(self.sets[0]), self.by_byte)
        return next_of(s, start, self.steps.back().needed)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def match(
    subject: cython.pointer[Subject],
    steps: cython.pointer[Step],
    step: cython.pointer[Step],
    at: Size,
) -> Size:
    """Where the first match of the program from `step` on ends, in the order of backtracking."""
    s: Subject = subject[0]
    sets: uint32_t = sets_at(s, at)
    while step != steps:
        then: cython.pointer[Step] = steps + step.then
        if step.otherwise >= 0:
            if sets & then.first and (end := match(subject, steps, then, at)) != NO_MATCH:
                return end
            step = steps + step.otherwise
            continue
        count: Size = 0
        while sets & step.members and count != step.most:
            at += unit_at(s, at).size
            sets, count = sets_at(s, at), count + 1
        if count < step.least or sets & step.not_before:
            return NO_MATCH
        while step.gives_back and count > step.least:
            if sets & then.first and (end := match(subject, steps, then, at)) != NO_MATCH:
                return end
            at -= 1
            while s.text[at] & 0xC0 == 0x80 and not s.by_byte:
                at -= 1
            sets, count = sets_at(s, at), count - 1
        step = then
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def unit_at(s: Subject, at: Size) -> Character:
    return Character(s.text[at], 1) if s.text[at] < 0x80 or s.by_byte else character_at(s.text + at)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def sets_at(s: Subject, at: Size) -> uint32_t:
    return s.sets_of[unit_at(s, at).code] | ANYWHERE if at < s.size else ANYWHERE


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def next_of(s: Subject, at: Size, sets: uint32_t) -> Size:
    """Where the next character of `sets` starts, or else the text ends."""
    while at < s.size and not sets_at(s, at) & sets:
        at += unit_at(s, at).size
        while at < s.size and s.text[at] < 0x80 and not s.sets_of[s.text[at]] & sets:
            at += 1  # in a loop of its own, ASCII is about three times as fast
    return at


@cython.final
@cython.cclass
class Chain(Scanner):
    """Cuts a text into parts by `outer`, and each part into words by `inner`, which is no chain.

    It keeps its parts from one call to the next, so each thread needs its own.
    """

    outer: Scanner
    inner: Scanner
    matcher: Matcher | None  # `inner`, if it is one
    part_ends: Size[MOST_WORDS]
    part: Size
    part_count: Size
    reached: Text  # where the last call stopped; the parts hold only for a call that goes on there
    size: Size

    def __init__(self, outer: Scanner, inner: Scanner) -> None:
        self.outer, self.inner = outer, inner
        self.matcher = inner if isinstance(inner, Matcher) else None

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def cut(self, text: Text, start: Size, size: Size, ends: cython.pointer[Size]) -> Size:
        if text + start != self.reached or size != self.size or self.part == self.part_count:
            self.part, self.part_count = 0, self.outer.cut(text, start, size, self.part_ends)
        found = cython.declare(Size[MOST_WORDS])
        words: Size = 0
        whole_until: Size = start  # parts that end by here stay whole
        while self.part < self.part_count and words < MOST_WORDS // 2:
            end: Size = self.part_ends[self.part]
            if start >= whole_until and self.matcher is not None:
                last: Size = self.part_ends[self.part_count - 1]
                whole_until = self.matcher.unmatched_until(text, start, last)
            found[0] = end
            count: Size = 1 if end <= whole_until else self.inner.cut(text, start, end, found)
            for at in range(min(count, MOST_WORDS - words)):  # the rest are cut again
                start = ends[words] = found[at]
                words += 1
            self.part += start == end
        self.reached, self.size = text + start, size
        return words
