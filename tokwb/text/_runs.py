# mypy: disable-error-code="valid-type"
"""Cutting counted words further: into runs of one script, and numbers into groups of digits.

There are too many scripts for a state machine, but this pass sees each distinct word only once.
"""

from array import array

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.primitives import Character, Size, Text, character_at

NO_KIND = cython.declare(cython.const[uint8_t], 0)
DIGIT = cython.declare(cython.const[uint8_t], 1)


def cut_into_runs(
    text: bytes,
    ends: cython.const[uint32_t][::1],
    counts: cython.const[int64_t][::1],
    kinds: bytes,
    digits: Size,
) -> tuple[bytes, "array[int]", "array[int]"]:
    """The fields of a `Words` with the same text, and more ends. Each run has its word's count.

    `kinds` is a table by code point. A run ends where the kind changes, or after `digits`
    characters of the kind `DIGIT`. A character of `NO_KIND` stays in the run that it follows.
    """
    run_ends = cython.declare(vector[uint32_t])
    run_counts = cython.declare(vector[int64_t])
    words: Text = text
    kind_of: Text = kinds
    at: Size = 0
    with cython.nogil:
        for word in range(ends.shape[0]):
            # The open run has `length` characters of the kind `current`, and ends at `at` so far.
            current: uint8_t = NO_KIND
            length: Size = 0
            while at < ends[word]:
                character: Character = character_at(words + at)
                kind: uint8_t = kind_of[character.code]
                if kind != NO_KIND:
                    if length and (kind != current or (kind == DIGIT and length == digits)):
                        run_ends.push_back(at)
                        run_counts.push_back(counts[word])
                        length = 0
                    current = kind
                    length += 1
                at += character.size
            run_ends.push_back(at)
            run_counts.push_back(counts[word])
    ends_bytes: bytes = cython.cast(cython.p_char, run_ends.data())[: 4 * run_ends.size()]
    counts_bytes: bytes = cython.cast(cython.p_char, run_counts.data())[: 8 * run_counts.size()]
    return text, array("I", ends_bytes), array("q", counts_bytes)
