"""Where words end, as a small state machine that the counting kernel runs from a table."""

import sys
from array import array
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from tokwb.text.foreign_rules import ForeignRules
from tokwb.text.patterns import named_pattern, pattern_splitter
from tokwb.text.rules import TextRules


class Class(IntEnum):
    """The class of a character. As a state: what the word so far is, or ends with."""

    START = 0
    LETTER = 1
    DIGIT = 2
    OTHER = 3
    WHITE = 4
    SPACE = 5
    """As a state: a space that has begun a word."""
    LATER_SPACE = 6
    """A state only: a space at the end of longer white space."""
    JOINER = 7
    MARK = 8
    """A class only. The kernel has room for eight states."""


class Cut(IntEnum):
    NONE = 0
    HERE = 1
    BEFORE_THE_SPACE = 3


Step = Callable[[Class, Class], tuple[Cut, Class]]
"""From the state and the next character's class to a cut and the next state."""

_CLASS_PATTERNS = {
    Class.LETTER: r"\p{L}+",
    Class.DIGIT: r"\p{N}+",
    Class.WHITE: r"\p{White_Space}+",
    Class.SPACE: " ",
    Class.MARK: r"\p{M}+",
    Class.JOINER: "[\u200c\u200d]+",
}
_WHITE_STATES = (Class.WHITE, Class.SPACE, Class.LATER_SPACE)


def step_by_class(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """A word ends where the class changes, and the last space before a word belongs to it."""
    after: Class = next_class
    if next_class in (Class.SPACE, Class.WHITE):
        continues = state in _WHITE_STATES or state is Class.JOINER
        after = Class.LATER_SPACE if continues and next_class is Class.SPACE else next_class
        return Cut.NONE if continues or state is Class.START else Cut.HERE, after
    if next_class is Class.MARK:  # it takes the class of what it sits on
        after = state if state in (Class.LETTER, Class.DIGIT) else Class.OTHER
    if state is Class.LATER_SPACE:
        return Cut.BEFORE_THE_SPACE, after
    joined = state in (Class.START, Class.SPACE, Class.JOINER, next_class)
    return Cut.NONE if joined or next_class in (Class.MARK, Class.JOINER) else Cut.HERE, after


def step_by_digit(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """As `step_by_class`, and nothing but a space comes before a digit in its word."""
    cut, after = step_by_class(state, next_class)
    if next_class is Class.DIGIT and state in (Class.DIGIT, Class.JOINER):
        return Cut.HERE, after
    return cut, after


def step_by_chunk(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """Cuts that every named pattern makes too: after letters or digits, between punctuation and a
    digit, and before the first space.
    """
    after_run = state in (Class.LETTER, Class.DIGIT) and next_class is not state
    before_digit = state is Class.OTHER and next_class is Class.DIGIT
    first_space = next_class is Class.SPACE and state not in (Class.START, *_WHITE_STATES)
    return Cut.HERE if after_run or before_digit or first_space else Cut.NONE, next_class


def step_by_gpt2_chunk(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """With `gpt2_class_table`: that pattern also cuts between punctuation and a letter."""
    if state is Class.OTHER and next_class is Class.LETTER:
        return Cut.HERE, next_class
    return step_by_chunk(state, next_class)


CHUNK_STEPS = (step_by_chunk, step_by_gpt2_chunk)
"""Their cuts depend on two characters alone, and a chunk of letters is one word."""


def chunk_joins(step: Step) -> list[bytes]:
    """The pairs of classes between which one of `CHUNK_STEPS` does not cut, a byte a class."""
    return [
        bytes([before, after])
        for before in Class
        for after in Class
        if step(Class.OTHER if before is Class.MARK else before, after)[0] is Cut.NONE
    ]


def step_by_bert(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """With `bert_class_table`: a chunk is a word, after any white space."""
    inside_word = state is next_class is Class.LETTER
    return Cut.NONE if inside_word or state in (Class.START, Class.SPACE) else Cut.HERE, next_class


def step_by_space(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """With `space_class_table`: cut only before a space that follows a visible character."""
    return Cut.HERE if (state, next_class) == (Class.LETTER, Class.SPACE) else Cut.NONE, next_class


def step_never(state: Class, next_class: Class) -> tuple[Cut, Class]:
    return Cut.NONE, next_class


@cache
def step_table(step: Step) -> "array[int]":
    """For each class, a 64-bit row with a byte for each state: `64 * cut + 8 * next state`.

    So the byte's low six bits are how far to shift the next row, and a step waits for one shift
    and not for a load from memory.
    """
    rows = array("Q", [0] * len(Class))
    for next_class in Class:
        for state in list(Class)[: Class.MARK]:
            cut, after = step(state, next_class)
            after = Class.OTHER if after is Class.MARK else after
            rows[next_class] |= (64 * cut + 8 * after) << 8 * state
    return rows


@cache
def class_table() -> bytes:
    """The class of every code point."""
    import regex

    table = bytearray([Class.OTHER]) * (sys.maxunicode + 1)
    # The other planes are unassigned or private, so their characters are all of the class OTHER.
    for planes in (range(0x40000), range(0xE0000, 0xE1000)):
        characters = array("I", planes).tobytes().decode("utf-32", "surrogatepass")
        for its_class, pattern in _CLASS_PATTERNS.items():
            for run in regex.finditer(pattern, characters):
                start, end = planes[0] + run.start(), planes[0] + run.end()
                table[start:end] = bytes([its_class]) * (end - start)
    return bytes(table)


@cache
def space_class_table() -> bytes:
    """Whatever is not white space is a letter, so that only white space ends a word."""
    merged = bytes(each if each in (Class.WHITE, Class.SPACE) else Class.LETTER for each in Class)
    return class_table().translate(merged.ljust(256))


@cache
def gpt2_class_table() -> bytes:
    """An apostrophe may start a contraction, so it joins what follows."""
    table = bytearray(class_table())
    table[ord("'")] = Class.JOINER
    return bytes(table)


@cache
def bert_class_table() -> bytes:
    """OTHER stands alone. What BERT drops counts as a letter, since it ends no word."""
    from tokwb.text.bert_words import ALONE, WHITE

    table = bytearray([Class.LETTER]) * (sys.maxunicode + 1)
    for its_class, ranges in ((Class.OTHER, ALONE), (Class.SPACE, WHITE)):
        for codes in ranges:
            table[codes.start : codes.stop] = bytes([its_class]) * len(codes)
    return bytes(table)


class Cutter(NamedTuple):
    """A word rule in two stages, so that the slow one sees each distinct chunk only once."""

    step: Step
    """Cuts text into chunks, in the kernel."""
    split: Callable[[str], list[str]] | None
    """Cuts a chunk into words. Without it, the chunks are the words."""
    classes: Callable[[], bytes] = class_table
    """The class of every code point, as `step` means them."""


def cutter_for(rules: TextRules) -> Cutter:
    if isinstance(rules, ForeignRules) and rules.split:
        step = step_by_space if rules.chunks_end_at_spaces else step_never
        return Cutter(step, rules.split, space_class_table)
    if rules.pattern:
        split, name = pattern_splitter(rules.pattern, rules.digits), named_pattern(rules.pattern)
        if name == "gpt2":
            return Cutter(step_by_gpt2_chunk, split, gpt2_class_table)
        return Cutter(step_by_chunk if name in ("cl100k", "qwen") else step_never, split)
    if rules.word_rule == "bert":
        from tokwb.text.bert_words import bert_words

        return Cutter(step_by_bert, bert_words, bert_class_table)
    if rules.word_rule == "classes":
        return Cutter(step_by_digit if rules.split_digits else step_by_class, None)
    return Cutter(step_by_class, None, space_class_table)
