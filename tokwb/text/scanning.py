"""Pre-tokenizing: from text rules to the compiled scanner that cuts their words.

The rules `classes`, `scripts` and `spaces` are small state machines, which a scanner runs from a
table. The named patterns and BERT's rule have scanners of their own. Any other rule runs in Python.
"""

import re
import sys
from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple, Self

from tokwb.errors import TokwbError
from tokwb.kernel._scanner import BertScanner, PatternScanner, Scanner, StepScanner
from tokwb.text.character_sets import pattern_sets, table_of
from tokwb.text.normalizing import normalize
from tokwb.text.patterns import Splitter, digit_limit, has_scanner, named_pattern, pattern_splitter
from tokwb.text.rules import TextRules

UNCUT = Scanner()
"""Takes a whole document for one word."""


@dataclass(frozen=True, kw_only=True)
class ForeignRules(TextRules):
    """Rules for counting the words of another library's pre-tokenizer. They are never stored."""

    split: Splitter | None = None
    """Cuts a chunk of text into words. Without it, the inherited rules cut the same words."""
    chunks_end_at_spaces: bool = False
    """Whether `split` may be given the text between spaces, in place of whole documents."""
    added_tokens: re.Pattern[bytes] | None = None
    """What the library takes out of a text before it cuts words."""
    imported_rules: TextRules | None = None
    """Our rules for the same model, if it has such. Only counts made by those can be used."""

    def taking_out(self, tokens: Iterable[str]) -> Self:
        """The same rules, under which each of `tokens` ends a document and is not counted."""
        spellings = sorted((normalize(token, self).encode() for token in tokens), key=len)
        any_token = b"|".join(map(re.escape, reversed(spellings)))  # the longest match wins
        return replace(self, added_tokens=re.compile(any_token) if any_token else None)

    def check_refines(self, counted_by: TextRules, source: str) -> None:
        if self.imported_rules is None:
            raise TokwbError(
                f"the words of {source} were cut by tokwb's rules, and this tokenizer has its own; "
                "give the text itself"
            )
        self.imported_rules.check_refines(counted_by, source)


class Cutter(NamedTuple):
    """How counting cuts words. A rule with no scanner is run in Python, on distinct chunks."""

    scanner: Scanner
    split: Splitter | None = None
    """Cuts what the scanner gives into words, if that is not words already."""


def cutter_for(rules: TextRules) -> Cutter:
    if isinstance(rules, ForeignRules) and rules.split:
        if rules.chunks_end_at_spaces:
            return Cutter(_step_scanner(step_by_space, by_spaces=True), rules.split)
        return Cutter(UNCUT, rules.split)
    if has_scanner(rules.pattern, rules.digits):
        return Cutter(_pattern_scanner(rules))
    if rules.pattern:
        return Cutter(UNCUT, pattern_splitter(rules.pattern, rules.digits))
    if rules.word_rule == "bert":
        return Cutter(bert_scanner())
    if rules.word_rule == "classes":
        return Cutter(_step_scanner(step_by_digit if rules.split_digits else step_by_class))
    return Cutter(_step_scanner(step_by_class, by_spaces=True))


def _pattern_scanner(rules: TextRules) -> Scanner:
    name, digits = str(named_pattern(rules.pattern)), digit_limit(rules.pattern, rules.digits)
    # Qwen 3.5's pattern is Qwen's with marks for letters. That a mark may also lead a run of
    # letters changes nothing, since the run would take it anyway.
    sets = pattern_sets(marks_are_letters=name == "qwen3.5")
    return PatternScanner(name, sets, digits, rules.digits > 0)


@cache
def bert_scanner() -> Scanner:
    from tokwb.text.bert_words import bert_roles

    return BertScanner(bert_roles())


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
    """Cut only before a space that follows a visible character."""
    return Cut.HERE if (state, next_class) == (Class.LETTER, Class.SPACE) else Cut.NONE, next_class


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
def space_scanner() -> Scanner:
    """Cuts before every space."""

    def step(state: Class, next_class: Class) -> tuple[Cut, Class]:
        starts_word = next_class is Class.SPACE and state is not Class.START
        return Cut.HERE if starts_word else Cut.NONE, Class.LETTER

    classes = (bytes(ord(" ")) + bytes([Class.SPACE])).ljust(sys.maxunicode + 1, b"\0")
    return StepScanner(classes, step_table(step))


@cache
def _step_scanner(step: Transition, *, by_spaces: bool = False) -> Scanner:
    """With `by_spaces`, all but white space counts as a letter, so nothing else ends a word."""
    classes = table_of(_CLASS_PATTERNS, Class.OTHER)
    if by_spaces:
        merged = bytes(it if it in (Class.WHITE, Class.SPACE) else Class.LETTER for it in Class)
        classes = classes.translate(merged.ljust(256))
    return StepScanner(classes, step_table(step))
