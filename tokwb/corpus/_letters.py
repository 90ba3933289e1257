# mypy: disable-error-code="valid-type"
"""Sorting counted chunks into those that are plain letters and those that a pattern must split."""

from array import array

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.letters import is_letters
from cython.cimports.tokwb.kernel.primitives import Size, Text


def select_chunks(
    text: bytes,
    ends: cython.const[uint32_t][::1],
    counts: cython.const[int64_t][::1],
    classes: bytes,
    letter: uint8_t,
    *,
    letters: cython.bint,
) -> tuple[bytes, "array[int]", "array[int]"]:
    """The fields of a `Words`: the chunks of letters, or else the others."""
    kept_ends, kept_counts = array("I", [0]) * len(ends), array("q", [0]) * len(ends)
    end_of: uint32_t[::1] = kept_ends
    count_of: int64_t[::1] = kept_counts
    kept_text = cython.declare(vector[cython.char])
    chunks: Text = text
    kept: Size = 0
    start: Size = 0
    for at in range(ends.shape[0]):
        if is_letters(chunks + start, ends[at] - start, classes, letter) == letters:
            kept_text.insert(kept_text.end(), chunks + start, chunks + ends[at])
            end_of[kept], count_of[kept] = kept_text.size(), counts[at]
            kept += 1
        start = ends[at]
    return kept_text.data()[: kept_text.size()], kept_ends[:kept], kept_counts[:kept]
