from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text, Word

cdef enum:
    IN_DOUBT = 1 << 22  # a mark on an id, above its 21 bits; see `_phrase_encoder.py`


cdef struct Splits:  # word i has the ids from `ends[i]` to `ends[i + 1]`
    vector[int32_t] ids
    vector[Size] ends


cdef struct Run:  # whole characters, and the tokens of a smaller vocabulary that spell them
    Text text
    Size size
    const int32_t* tokens
    const int32_t* starts  # of each in the text
    Size count


cdef class Segmenter:
    cdef vector[int32_t] ids
    cdef bint takes_batches  # whether `segment_all` is there, and quicker than a word at a time

    cdef int segment(self, Text word, Size size) except -1 nogil
    cdef int segment_all(self, const Word* words, Size count, Splits* splits) except -1 nogil
    cdef int join(self, Run run) except -1 nogil
