# mypy: disable-error-code="attr-defined,has-type,index,misc,no-any-return,operator"
# mypy: disable-error-code="untyped-decorator,valid-type"
"""Another library's normalizer, run from a table of its own answers.

Nothing here knows a normal form. A normalizer nearly always maps one character to a string, so the
library is asked once about each, and the answer is kept.
"""

from collections.abc import Callable

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.string import string
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._normalizer import LEAD, Replacement
from cython.cimports.tokwb.kernel.primitives import (
    PADDING,
    Character,
    Size,
    Text,
    Word,
    character_at,
)

NOT_ASCII = cython.declare(cython.const[uint8_t], 0x80)
LONGEST_CLUSTER = cython.declare(cython.const[cython.int], 64)
KEPT_CLUSTERS = cython.declare(cython.const[cython.size_t], 1 << 16)
DECLINED = cython.declare(cython.const[Size], -2)
RUN_BYTES = cython.declare(cython.const[Size], 4096)

# The flags of a character. `tokenizer/pipeline.py` has the first two as well.
ATTACHES = cython.declare(cython.const[uint8_t], 1)
JOINS_NEXT = cython.declare(cython.const[uint8_t], 2)
IS_KNOWN = cython.declare(cython.const[uint8_t], 4)
IS_UNUSUAL = cython.declare(cython.const[uint8_t], 8)  # it is declined, or gives a long text


@cython.final
@cython.cclass
class Normalizer:
    """Replaces each cluster by what `ask` gives for it: its UTF-8, or None, and its flags.

    A cluster is a character with those after it that have the flag `ATTACHES`. One that
    `JOINS_NEXT` also takes in the next that does not attach.
    """

    def __init__(self, ask: Callable[[str], tuple[bytes | None, int]]) -> None:
        self.ask, self.keeps_ascii = ask, True
        for byte in range(256):
            is_plain = byte < NOT_ASCII and self.flags_of(byte) == IS_KNOWN
            is_plain = is_plain and self.by_code[byte].size == 1
            self.ascii_map[byte] = self.by_code[byte].text[0] if is_plain else NOT_ASCII
            self.keeps_ascii &= byte >= NOT_ASCII or self.ascii_map[byte] == byte

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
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
    @cython.exceptval(-1, check=False)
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
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_room(self, more: Size) -> cython.int:
        if cython.cast(Size, self.text.size()) < self.size + more + PADDING:
            self.text.resize(self.size + more + PADDING)
        return 0

    @cython.cfunc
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
    @cython.exceptval(-1, check=False)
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
    @cython.nogil
    @cython.exceptval(-1, check=False)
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
    @cython.nogil
    @cython.exceptval(check=False)
    def is_known(self, code: uint32_t) -> cython.bint:
        return code < self.by_code.size() and self.by_code[code].flags != 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def flags_of(self, code: uint32_t) -> cython.int:
        """Afterwards `by_code` knows the character."""
        if not self.is_known(code):
            with cython.gil:
                self.ask_about(code)
        return self.by_code[code].flags

    @cython.cfunc
    @cython.exceptval(-1, check=False)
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
    @cython.exceptval(-1, check=False)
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
