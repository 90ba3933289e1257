# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""Pre-tokenizing: where the words of a text end, by each word rule. Counting and encoding share it.

A rule is one function, `word_end`. `Scanner.cut` calls it only where two ASCII characters do not
settle the matter (see `sure_cuts.pxd`), which in English is one word in about twenty.
"""

from collections.abc import Iterable
from itertools import product

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._scanner import MOST_WORDS
from cython.cimports.tokwb.kernel.named_patterns import Subject, gpt2_word, later_word
from cython.cimports.tokwb.kernel.primitives import (
    PADDING,
    Character,
    Size,
    Text,
    Word,
    character_at,
    lowest_bit,
)
from cython.cimports.tokwb.kernel.sure_cuts import has_vectors, sure_cuts
from cython.cimports.tokwb.kernel.utf8_lines import character_size

JOIN_BITS = cython.declare(cython.const[cython.int], 20)
PART = cython.declare(cython.const[uint32_t], 0x110000)  # plus a byte: a part of a character
EVERY_CLASS = cython.declare(cython.const[uint8_t], 0xFE)  # but 0, which is always in doubt

# The ASCII characters that every rule treats alike, as the classes 1, 2, ... of a `PairRule`.
# The apostrophe is left out, since it may start a contraction.
_ASCII_CLASSES = (
    b"abcdefghijklmnopqrstuvwxyz",
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    b"0123456789",
    b'!"#$%&()*+,-./:;<=>?@[\\]^_`{|}~',
    b" ",
)


@cython.cclass
class Scanner:
    """Takes a whole text for one word. A scanner never changes once made, so threads share it."""

    def __cinit__(self) -> None:
        self.by_vectors = has_vectors()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def cut(self, text: Text, start: Size, size: Size, ends: cython.pointer[Size]) -> Size:
        """Write the ends of the next words from `start` on, and return how many: 1 to `MOST_WORDS`.

        `text` is valid UTF-8, followed by `PADDING` bytes of anything.
        """
        words: Size = 0
        while start < size and words + 64 <= MOST_WORDS:
            pairs = cython.address(self.pairs)
            cuts: uint64_t = sure_cuts(pairs, text + start, size - start, self.by_vectors)
            if not cuts:
                words += self.cut_in_doubt(text, start, size, ends + words)
            while cuts:
                ends[words] = start + 1 + lowest_bit(cuts)
                words += 1
                cuts &= cuts - 1
            start = ends[words - 1]
        return words

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def cut_in_doubt(self, text: Text, start: Size, size: Size, ends: cython.pointer[Size]) -> Size:
        """`cut` for 1 to 64 words, where no pair of ASCII characters settles the first."""
        ends[0] = self.word_end(text, start, size)
        return 1

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: Text, start: Size, size: Size) -> Size:
        """Where the word that starts at `start` ends. It holds one character at least."""
        return size

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def spelled(self, word: Word, out: cython.pointer[uint8_t]) -> Word:
        """The word as a vocabulary spells it. `out` has room for it and two bytes more."""
        return word

    def words(self, text: bytes) -> list[bytes]:
        """The words of UTF-8 text, as a vocabulary spells them."""
        padded: bytes = text + bytes(PADDING)
        first: Text = padded
        scratch = cython.declare(vector[uint8_t])
        scratch.resize(len(text) + 2)
        ends = cython.declare(Size[MOST_WORDS])
        found = []
        start: Size = 0
        while start < len(text):
            for at in range(self.cut(first, start, len(text), ends)):
                word = self.spelled(Word(first + start, ends[at] - start), scratch.data())
                if word.size:
                    found.append(word.text[: word.size])
                start = ends[at]
        return found

    def _classify_ascii(self) -> None:
        for number, members in enumerate(_ASCII_CLASSES, 1):
            for byte in members:
                self.pairs.class_of[byte] = number

    def _learn_pairs(self, digits: int = 0) -> None:
        """Ask `word_end` about every pair of classes in every context that a rule looks at.

        A pair is sure if the answer is always the same.
        """
        self._classify_ascii()
        samples = [members[0] for members in _ASCII_CLASSES]
        trial: bytes = b"".join(map(bytes, product(samples, repeat=4))) + b"0" * (digits + 1)
        text: Text = trial
        joins = cython.declare(uint8_t[8], [0] * 8)
        end: Size = self.word_end(text, 0, len(trial))
        for at in range(1, len(trial)):
            before, after = self.pairs.class_of[text[at - 1]], self.pairs.class_of[text[at]]
            if at == end:
                self.pairs.cuts[before] |= 1 << after
                end = self.word_end(text, at, len(trial))
            else:
                joins[before] |= 1 << after
        for before in range(8):
            self.pairs.sure[before] = self.pairs.cuts[before] ^ joins[before]


@cython.final
@cython.cclass
class JoinScanner(Scanner):
    """Cuts between characters that stand side by side in no piece, though not at every such place.

    No piece can span such a cut, so it cannot change the ids, whatever the vocabulary. It leaves
    short words that repeat, even in text without spaces.

    `by_byte` is for pieces that may start or end inside a character. The byte next to the cut then
    stands for that character. With `only_wide`, cuts are only between characters of three bytes.
    """

    joined: vector[uint8_t]  # a bit for each pair of characters in some piece
    by_byte: cython.bint
    only_wide: cython.bint

    def __init__(self, pieces: Iterable[bytes], by_byte: bool, only_wide: bool = False) -> None:
        self.by_byte, self.only_wide = by_byte, only_wide
        if not only_wide:
            self._classify_ascii()
        for number in range(1, 8):
            self.pairs.cuts[number] = self.pairs.sure[number] = EVERY_CLASS
        self.joined.resize(1 << JOIN_BITS >> 3)
        piece: bytes
        for piece in pieces:
            self.add_joins(piece, len(piece))

    @cython.cfunc
    @cython.exceptval(check=False)
    def add_joins(self, piece: Text, size: Size) -> cython.void:
        start: Size = 0  # of the character before `at`
        for at in range(1, size):
            if piece[at] & 0xC0 != 0x80:
                before: uint32_t = PART + piece[at - 1]
                after: uint32_t = PART + piece[at]
                if character_size(piece + start, at - start) == at - start:
                    before = character_at(piece + start).code
                if character_size(piece + at, size - at):
                    after = character_at(piece + at).code
                self.joined[join_bit(before, after) >> 3] |= 1 << (join_bit(before, after) & 7)
                class_after: uint8_t = self.pairs.class_of[piece[at]]
                self.pairs.cuts[self.pairs.class_of[piece[at - 1]]] &= ~(1 << class_after)
                start = at

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def cut_in_doubt(self, text: Text, start: Size, size: Size, ends: cython.pointer[Size]) -> Size:
        """Go on until ASCII comes, with no branch on the cuts, which nothing could predict."""
        before: Character = character_at(text + start)
        at: Size = start + before.size
        words: Size = 0
        while at < size and words < 63 and (before.size > 1 or not words):
            after: Character = character_at(text + at)
            joins: uint8_t = self.has(before.code, after.code)
            if self.by_byte:
                last, first = PART + text[at - 1], PART + text[at]
                joins |= self.has(before.code, first) | self.has(last, after.code)
                joins |= self.has(last, first)
                joins |= self.only_wide & ((before.size != 3) | (after.size != 3))
            ends[words] = at
            words += 1 - joins
            before = after
            at += after.size
        ends[words] = size
        return words + (at >= size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def has(self, before: uint32_t, after: uint32_t) -> uint8_t:
        bit: uint32_t = join_bit(before, after)
        return self.joined[bit >> 3] >> (bit & 7) & 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def join_bit(before: uint32_t, after: uint32_t) -> uint32_t:
    """No two ASCII pairs share a bit. Others may, which only costs a cut that would be safe."""
    return (before * 6151 + after) & ((1 << JOIN_BITS) - 1)


@cython.final
@cython.cclass
class StepScanner(Scanner):
    """Runs a state machine of `text/scanning.py`, from its `step_table`."""

    classes: bytes  # by code point
    class_of: Text
    rows: vector[uint64_t]

    def __init__(self, classes: bytes, rows: Iterable[int]) -> None:
        self.classes, self.rows = classes, rows
        self.class_of = self.classes
        self._learn_pairs()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: Text, start: Size, size: Size) -> Size:
        step: uint64_t = 0
        while start < size:
            character: Character = character_at(text + start)
            step = self.rows[self.class_of[character.code]] >> (step & 63)
            if step & 64:  # a cut: here, or before the space
                return start - (step >> 7 & 1)
            start += character.size
        return size


@cython.final
@cython.cclass
class PatternScanner(Scanner):
    """Matches a named pattern. `digits` is the most in a word, or 0 for GPT-2's any number."""

    sets: object  # by code point; a caller may fill it in as characters appear
    sets_of: Text
    is_gpt2: cython.bint
    is_o200k: cython.bint
    digits: Size
    numbers_first: cython.bint  # whether numbers are cut out before the pattern runs

    def __init__(
        self, name: str, sets: bytes | bytearray, digits: int, numbers_first: bool
    ) -> None:
        self.is_gpt2, self.is_o200k = name == "gpt2", name == "o200k"
        self.sets, self.digits, self.numbers_first = sets, digits, numbers_first
        self.sets_of = self.sets
        self._learn_pairs(digits)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: Text, start: Size, size: Size) -> Size:
        subject: Subject = Subject(text, size, self.sets_of)
        s = cython.address(subject)
        if self.is_gpt2:
            return gpt2_word(s, start, self.digits)
        return later_word(s, start, self.digits, self.numbers_first, self.is_o200k)


# The roles of `text/bert_words.py`.
IN_WORD = cython.declare(cython.const[uint8_t], 0)
ALONE = cython.declare(cython.const[uint8_t], 1)
WHITE = cython.declare(cython.const[uint8_t], 2)
DROPPED = cython.declare(cython.const[uint8_t], 3)


@cython.final
@cython.cclass
class BertScanner(Scanner):
    """BERT's rule. A word takes the white space before it, which `spelled` makes one space."""

    roles: object  # by code point
    role_of: Text

    def __init__(self, roles: bytes | bytearray) -> None:
        self.roles = roles
        self.role_of = self.roles
        self._learn_pairs()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def word_end(self, text: Text, start: Size, size: Size) -> Size:
        has_begun: cython.bint = False
        while start < size:
            character: Character = character_at(text + start)
            role: uint8_t = self.role_of[character.code]
            if has_begun and role in (ALONE, WHITE):
                break
            start += character.size
            if role == ALONE:
                break
            has_begun |= role == IN_WORD
        return start

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def spelled(self, word: Word, out: cython.pointer[uint8_t]) -> Word:
        out[0] = ord(" ")
        size: Size = 1
        is_kept: cython.bint = False
        for at in range(word.size):
            if word.text[at] & 0xC0 != 0x80:  # a character starts here
                is_kept = self.role_of[character_at(word.text + at).code] in (IN_WORD, ALONE)
            out[size] = word.text[at]
            size += is_kept
        return Word(out, size if size > 1 else 0)
