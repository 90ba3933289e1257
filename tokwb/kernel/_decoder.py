# mypy: disable-error-code="attr-defined,no-any-return,untyped-decorator,valid-type"
"""Ids to text: lay the pieces end to end, less the space that encoding put first."""

from collections.abc import Iterable, Sequence
from typing import Any

import cython
from cython.cimports.cpython.long import PyLong_AsLong
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.primitives import Size

SHORT_PIECE = cython.declare(cython.const[cython.int], 16)

Piece = cython.struct(start=Size, size=int32_t, special=cython.bint)


@cython.final
@cython.cclass
class Decoder:
    """Never changes once made, so threads share it."""

    pieces: vector[Piece]
    spellings: string  # all pieces end to end, then padding
    first_space: cython.bint

    def __init__(
        self, pieces: Sequence[bytes], special_ids: Iterable[int], first_space: cython.bint
    ) -> None:
        self.first_space = first_space
        self.spellings = b"".join(pieces) + bytes(SHORT_PIECE)
        start: Size = 0
        for piece in pieces:
            self.pieces.push_back(Piece(start, len(piece), False))
            start += len(piece)
        for id_ in special_ids:
            self.pieces[id_].special = True

    def decode(self, ids: list[Any], skip_special: cython.bint, prefix_space: cython.bint) -> str:
        """Raises `IndexError`, `OverflowError` or `TypeError` for what is not an id."""
        text = cython.declare(vector[cython.char])
        text.resize(8 * len(ids) + SHORT_PIECE)
        size: Size = 0
        at_start: cython.bint = prefix_space and self.first_space
        for number in ids:
            id_: Size = PyLong_AsLong(number)
            if cython.cast(cython.size_t, id_) >= self.pieces.size():
                raise IndexError(id_)
            piece: Piece = self.pieces[id_]
            if piece.special:
                at_start = self.first_space
                if skip_special:
                    continue
            elif at_start:
                at_start = False
                if self.spellings[piece.start] == ord(" "):
                    piece.start += 1
                    piece.size -= 1
            if cython.cast(Size, text.size()) < size + piece.size + SHORT_PIECE:
                text.resize(2 * (size + piece.size + SHORT_PIECE))
            copy_piece(text.data() + size, self.spellings.data() + piece.start, piece.size)
            size += piece.size
        return PyUnicode_DecodeUTF8(text.data(), size, "replace")


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def copy_piece(target: cython.p_char, source: cython.p_const_char, size: Size) -> cython.void:
    """A copy of fixed size is one instruction, and the next piece overwrites the excess."""
    memcpy(target, source, SHORT_PIECE)
    if size > SHORT_PIECE:
        memcpy(target, source, size)
