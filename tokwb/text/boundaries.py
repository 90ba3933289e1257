"""Where words end, as a small state machine that a compiled scanner runs from a table."""

from array import array
from collections.abc import Callable
from enum import IntEnum
from functools import cache

from tokwb.text.character_sets import table_of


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


Transition = Callable[[Class, Class], tuple[Cut, Class]]
"""From the state and the next character's class to a cut and the next state."""

_CLASS_PATTERNS = {
    r"\p{L}+": Class.LETTER,
    r"\p{N}+": Class.DIGIT,
    r"\p{White_Space}+": Class.WHITE,
    " ": Class.SPACE,
    r"\p{M}+": Class.MARK,
    "[\u200c\u200d]+": Class.JOINER,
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


def step_by_space(state: Class, next_class: Class) -> tuple[Cut, Class]:
    """With `space_class_table`: cut only before a space that follows a visible character."""
    return Cut.HERE if (state, next_class) == (Class.LETTER, Class.SPACE) else Cut.NONE, next_class


@cache
def step_table(step: Transition) -> "array[int]":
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
    return table_of(_CLASS_PATTERNS, Class.OTHER)


@cache
def space_class_table() -> bytes:
    """Whatever is not white space is a letter, so that only white space ends a word."""
    merged = bytes(each if each in (Class.WHITE, Class.SPACE) else Class.LETTER for each in Class)
    return class_table().translate(merged.ljust(256))
