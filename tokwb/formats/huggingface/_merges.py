# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""The merges of a tokenizer.json, read without a Python object for each.

They are most of the file, and up to half a million. Here they are packed: the UTF-8 of the left
token, `BETWEEN`, that of the right one, and `AFTER`. UTF-8 has neither byte.
"""

import json
from array import array
from collections.abc import Mapping

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.algorithms.bpe.whole_words import (
    NO_PIECE,
    WholeWords,
    fill_whole_words,
    whole_piece,
)
from cython.cimports.tokwb.kernel.primitives import Size, Text
from cython.cimports.tokwb.kernel.utf8_lines import find

BETWEEN = cython.declare(cython.const[uint8_t], 0xFE)
AFTER = cython.declare(cython.const[uint8_t], 0xFF)


@cython.final
@cython.cclass
class PairReader:
    """Reads a JSON list of pairs of strings. The zero byte that ends `content` stops every loop."""

    content: bytes
    text: Text
    at = cython.declare(Size, visibility="readonly")
    packed: string

    def __init__(self, content: bytes, at: Size) -> None:
        self.content, self.text, self.at = content, content, at

    def read(self) -> bytes | None:
        """The packed pairs, or None if the JSON at `at` is anything else."""
        has_more: cython.bint = self.takes(ord("["))
        while has_more and self.takes_pair():
            if self.takes(ord("]")):
                return self.packed
            has_more = self.takes(ord(","))
        return None

    @cython.cfunc
    def takes_pair(self) -> cython.bint:
        has_left: cython.bint = self.takes(ord("[")) and self.takes_string(BETWEEN)
        return (
            has_left and self.takes(ord(",")) and self.takes_string(AFTER) and self.takes(ord("]"))
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def takes(self, sign: uint8_t) -> cython.bint:
        while self.text[self.at] in b" \n\r\t":
            self.at += 1
        is_there: cython.bint = self.text[self.at] == sign
        self.at += is_there
        return is_there

    @cython.cfunc
    def takes_string(self, then: uint8_t) -> cython.bint:
        if not self.takes(ord('"')):
            return False
        start: Size = self.at
        has_escape: cython.bint = False
        while self.text[self.at] != ord('"'):
            if self.text[self.at] == ord("\\"):
                has_escape, self.at = True, self.at + 1
            if not ord(" ") <= self.text[self.at] < BETWEEN:
                return False
            self.at += 1
        self.at += 1
        if has_escape:
            plain: string = json.loads(self.content[start - 1 : self.at]).encode()
            self.packed.append(plain)
        else:
            self.packed.append(
                cython.cast(cython.p_const_char, self.text + start), self.at - 1 - start
            )
        self.packed.push_back(then)
        return True


def merge_ids(packed: bytes, token_ids: Mapping[bytes, int], prefix_size: Size) -> "array[int]":
    """Three ids for each merge: of its left token, its right one, and the two joined.

    The right one loses its first `prefix_size` bytes in the join.
    """
    tokens = cython.declare(WholeWords)
    fill_whole_words(cython.address(tokens), token_ids)
    ids = cython.declare(vector[int32_t])
    joined = cython.declare(string)
    text: Text = packed
    start: Size = 0
    while start < len(packed):
        end: Size = find(text, start, len(packed), AFTER)
        left_end: Size = find(text, start, end, BETWEEN)
        if left_end + 1 + prefix_size > end:
            raise ValueError("a merge lacks its second token")
        joined.assign(cython.cast(cython.p_const_char, text + start), end - start)
        joined.erase(left_end - start, 1 + prefix_size)
        ids.push_back(id_of(cython.address(tokens), text + start, left_end - start))
        ids.push_back(id_of(cython.address(tokens), text + left_end + 1, end - left_end - 1))
        ids.push_back(
            id_of(cython.address(tokens), cython.cast(Text, joined.data()), joined.size())
        )
        start = end + 1
    return array("i", cython.cast(cython.p_char, ids.data())[: 4 * ids.size()])


@cython.cfunc
@cython.exceptval(-1)
def id_of(tokens: cython.pointer[WholeWords], token: Text, size: Size) -> int32_t:
    if (id_ := whole_piece(tokens, token, size)) == NO_PIECE:
        raise KeyError(token[:size])
    return id_
