# mypy: disable-error-code="arg-type,untyped-decorator,valid-type"
"""Words as arrays of symbols, one for each character or byte."""

from array import array
from typing import Any

import cython
from cython.cimports.cpython.buffer import PyBUF_READ, PyBuffer_FillInfo
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.large_pages import LargePages
from cython.cimports.tokwb.kernel.primitives import Character, Size, Text, character_at

CODE_POINTS = cython.declare(cython.const[cython.int], 0x110000)
END = cython.declare(cython.const[int32_t], -1)


def count_characters(
    text: bytes, ends: cython.const[uint32_t][::1], counts: cython.const[int64_t][::1]
) -> dict[str, int]:
    totals = cython.declare(vector[int64_t])
    totals.resize(CODE_POINTS)
    words: Text = text
    at: Size = 0
    with cython.nogil:
        for word in range(ends.shape[0]):
            while at < ends[word]:
                character: Character = character_at(words + at)
                totals[character.code] += counts[word]
                at += character.size
    found = {}
    code: int32_t
    for code in range(CODE_POINTS):
        if totals[code]:
            found[chr(code)] = totals[code]
    return found


@cython.final
@cython.cclass
class Symbols:
    """Lends its numbers as a buffer. They are read at random, so they stay in large pages."""

    numbers: vector[int32_t, LargePages[int32_t]]

    def __getbuffer__(self, view: cython.pointer[Py_buffer], flags: cython.int):  # type: ignore  # noqa: F821
        PyBuffer_FillInfo(view, self, self.numbers.data(), 4 * self.numbers.size(), True, flags)


def spell_words(
    text: bytes,
    ends: cython.const[uint32_t][::1],
    counts: cython.const[int64_t][::1],
    symbols_by_code: dict[int, int],
    by_byte: cython.bint,
) -> list[Any]:
    """The fields of a `SpelledWords`. A character that has no symbol cuts its word in two.

    Where the space is such a character, as in WordPiece, it goes with the next one, whose symbol is
    then that of its code plus `CODE_POINTS`.
    """
    symbol_of = cython.declare(vector[int32_t])
    symbol_of.resize(CODE_POINTS * (1 if ord(" ") in symbols_by_code else 2), END)
    for its_code, its_symbol in symbols_by_code.items():
        symbol_of[its_code] = its_symbol
    spelled: Symbols = Symbols()
    symbols = cython.address(spelled.numbers)
    starts: vector[int32_t] = [0]
    weights = cython.declare(vector[int64_t])
    symbols.reserve(len(text) + ends.shape[0] + 1)
    words: Text = text
    at: Size = 0
    with cython.nogil:
        for word in range(ends.shape[0]):
            shift: int32_t = 0
            while at < ends[word]:
                unit: Character = Character(words[at], 1) if by_byte else character_at(words + at)
                symbol: int32_t = symbol_of[unit.code + shift]
                shift = CODE_POINTS if symbol == END and unit.code == ord(" ") else 0
                at += unit.size
                if symbol != END:
                    symbols.push_back(symbol)
                unfinished: cython.bint = cython.cast(int32_t, symbols.size()) > starts.back()
                if unfinished and (symbol == END or at == ends[word]):
                    symbols.push_back(END)
                    starts.push_back(symbols.size())
                    weights.push_back(counts[word])
    return [
        memoryview(spelled).cast("i") if symbols.size() else array("i"),
        to_array("i", starts.data(), 4 * starts.size()),
        to_array("q", weights.data(), 8 * weights.size()),
    ]


@cython.cfunc
def to_array(typecode: str, items: cython.p_void, size: Size) -> object:
    copy = array(typecode)
    if size:
        copy.frombytes(PyMemoryView_FromMemory(cython.cast(cython.p_char, items), size, PyBUF_READ))
    return copy
