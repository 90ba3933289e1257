# mypy: disable-error-code="attr-defined,index,misc,no-any-return,untyped-decorator,valid-type"
"""The encoder as Python sees it: strings and blocks go in, and lists and arrays come out."""

from collections.abc import Iterable

import cython
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.ref import Py_XINCREF
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8String, PyUnicode_GetLength
from cython.cimports.libc.stdint import int64_t, uint8_t
from cython.cimports.libc.string import memcpy
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._word_encoder import Stage
from cython.cimports.tokwb.kernel.primitives import NEW_DOCUMENT, PADDING, Size, Text, prefetch
from cython.cimports.tokwb.kernel.utf8_lines import find

from tokwb import limits
from tokwb.errors import TokwbError

MAX_TEXT_BYTES = cython.declare(Size, limits.MAX_TEXT_BYTES)
KEPT_TEXT_BYTES = cython.declare(cython.size_t, limits.KEPT_TEXT_BYTES)
WORTH_RELEASING_GIL = cython.declare(cython.const[cython.int], 4096)


@cython.final
@cython.cclass
class Encoder:
    """One thread's encoder. A str that UTF-8 cannot hold raises `UnicodeEncodeError`."""

    stage: Stage
    numbers: list[int]  # one int object for each id, so that lists of ids allocate none
    text: vector[uint8_t]  # texts end to end, then padding
    text_ends: vector[int64_t]

    def __init__(self, stage: Stage, numbers: list[int]) -> None:
        self.stage, self.numbers = stage, numbers

    @cython.ccall
    def encode(self, text: object, first_space: cython.bint) -> list[int]:
        """The ids of one text."""
        self.clear()
        size: Size = self.load(text, first_space)
        if size < WORTH_RELEASING_GIL:
            self.stage.encode(self.text.data(), 0, size)
        else:
            with cython.nogil:
                self.stage.encode(self.text.data(), 0, size)
        return self.finish(self.ids_as_list(0, self.stage.id_count))

    def encode_joined(self, words: Iterable[str]) -> list[int]:
        """The ids of several texts end to end, such as the words that a user's pattern has cut."""
        self.encode_texts(words, False)
        return self.finish(self.ids_as_list(0, self.stage.id_count))

    def encode_lists(self, texts: list[str], first_space: cython.bint) -> list[list[int]]:
        """The ids of each text."""
        self.encode_texts(texts, first_space)
        ends = self.text_ends.data()
        rows = [self.ids_as_list(ends[at - 1] if at else 0, ends[at]) for at in range(len(texts))]
        return self.finish(rows)

    def encode_flat(self, texts: list[str], first_space: cython.bint) -> tuple[bytes, bytes]:
        """The ids as 32-bit numbers, and where those of each text end as 64-bit numbers."""
        self.encode_texts(texts, first_space)
        return self.finish(self.as_arrays())

    def encode_block(self, block: bytes, first_space: cython.bint) -> tuple[bytes, bytes]:
        """`encode_flat` for valid UTF-8 in which the byte 0xFF comes before each text."""
        self.clear()
        text: Text = block
        size: Size = len(block)
        start: Size = 1
        with cython.nogil:
            while start <= size:
                end: Size = find(text, start, size, NEW_DOCUMENT)
                self.append(text + start, end - start, first_space)
                start = end + 1
            self.encode_loaded()
        return self.finish(self.as_arrays())

    @cython.cfunc
    @cython.inline
    def finish(self, result: object) -> object:
        """Give back what a huge text took."""
        self.stage.free_scratch()
        if self.text.size() + self.text_ends.size() > KEPT_TEXT_BYTES:
            self.text.clear()
            self.text.shrink_to_fit()
            self.text_ends.clear()
            self.text_ends.shrink_to_fit()
        return result

    @cython.cfunc
    def clear(self) -> cython.int:
        self.text_ends.clear()
        self.stage.id_count = 0
        return 0

    @cython.cfunc
    def load(self, text: object, first_space: cython.bint) -> Size:
        """Append a str to `self.text`, and return where it ends."""
        too_long: cython.bint = PyUnicode_GetLength(text) > MAX_TEXT_BYTES  # known without a copy
        utf8: bytes = b"" if too_long else PyUnicode_AsUTF8String(text)
        if too_long or len(utf8) > MAX_TEXT_BYTES:
            raise TokwbError(f"a text is over {MAX_TEXT_BYTES >> 30} GiB, the limit; split it")
        return self.append(utf8, len(utf8), first_space)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def append(self, utf8: Text, size: Size, first_space: cython.bint) -> Size:
        start: Size = 0 if self.text_ends.empty() else self.text_ends.back()
        space: Size = first_space and size > 0
        end: Size = start + space + size
        if cython.cast(Size, self.text.size()) < end + PADDING:
            self.text.resize(end + PADDING)
        self.text[start] = ord(" ")
        memcpy(self.text.data() + start + space, utf8, size)
        self.text_ends.push_back(end)
        return end

    @cython.cfunc
    def encode_texts(self, texts: Iterable[str], first_space: cython.bint) -> cython.int:
        self.clear()
        for text in texts:
            self.load(text, first_space)
        with cython.nogil:
            return self.encode_loaded()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def encode_loaded(self) -> cython.int:
        """Afterwards `text_ends` counts ids, not bytes."""
        self.stage.prepare(self.text.data(), 0 if self.text_ends.empty() else self.text_ends.back())
        start: Size = 0
        for at in range(self.text_ends.size()):
            self.stage.encode(self.text.data(), start, self.text_ends[at])
            start, self.text_ends[at] = self.text_ends[at], self.stage.id_count
        return 0

    @cython.cfunc
    def ids_as_list(self, start: Size, end: Size) -> list[int]:
        ids: list[int] = PyList_New(end - start)
        items: cython.pointer[cython.pointer[PyObject]] = PySequence_Fast_ITEMS(ids)
        numbers: cython.pointer[cython.pointer[PyObject]] = PySequence_Fast_ITEMS(self.numbers)
        for at in range(end - start):
            items[at] = numbers[self.stage.ids[start + at]]
            prefetch(items[at])
        for at in range(end - start):
            Py_XINCREF(items[at])
        return ids

    @cython.cfunc
    def as_arrays(self) -> tuple[bytes, bytes]:
        ids: bytes = cython.cast(cython.p_char, self.stage.ids.data())[: 4 * self.stage.id_count]
        return ids, cython.cast(cython.p_char, self.text_ends.data())[: 8 * self.text_ends.size()]


@cython.cclass
class CompiledEncode:
    """Mixed into a tokenizer, so that a plain call of `encode` runs no Python at all."""

    _ready_encoders = cython.declare(list, visibility="public")  # idle, and fit for raw text
    _first_space = cython.declare(cython.bint, visibility="public")

    def encode(
        self,
        text: object,
        *,
        bos: object = False,
        eos: object = False,
        prefix_space: object = True,
        allow_special: object = False,
    ) -> list[int]:
        """The ids of `text`. With `prefix_space=False` it continues an earlier text."""
        if prefix_space and not (bos or eos or allow_special) and self._ready_encoders:
            encoder: Encoder = self._ready_encoders.pop()
            try:
                return encoder.encode(text, self._first_space)
            except (TypeError, UnicodeError):
                pass  # the general method says what is wrong with the text
            finally:
                self._ready_encoders.append(encoder)
        return super().encode(
            text, bos=bos, eos=eos, prefix_space=prefix_space, allow_special=allow_special
        )
