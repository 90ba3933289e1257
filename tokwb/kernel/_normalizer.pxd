cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text, Word

cdef enum:
    LEAD = 2  # bytes before a normalised text, where spaces may be put


cdef struct Replacement:
    uint8_t text[6]
    uint8_t size
    uint8_t flags


@cython.final
cdef class Normalizer:
    cdef object ask
    cdef uint8_t ascii_map[256]  # `NOT_ASCII` unless the byte is a character that gives one byte
    cdef bint keeps_ascii
    cdef vector[Replacement] by_code
    cdef unordered_map[string, string] by_cluster  # 0xFF if it is declined
    cdef vector[uint8_t] text  # from `LEAD` on: the result, then padding
    cdef Size size

    cdef int learn(self, Text text, Size size) except -1 nogil
    cdef bint normalize(self, Text text, Size at, Size end) except -1 nogil
    cdef int make_room(self, Size more) except -1 nogil
    cdef Size append_ascii(self, Text text, Size size, bint is_all) noexcept nogil
    cdef Size append_others(self, Text text, Size size, bint is_all) noexcept nogil
    cdef Size append_cluster(self, Text text, Size start, Size end) except -1 nogil
    cdef Size cluster_end(self, Text text, Size at, Size end, uint8_t joins) except -1 nogil
    cdef bint is_known(self, uint32_t code) noexcept nogil
    cdef int flags_of(self, uint32_t code) except -1 nogil
    cdef int ask_about(self, uint32_t code) except -1
    cdef int look_up(self, Word cluster, Word* new) except -1 nogil
