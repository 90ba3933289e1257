from libc.stdint cimport uint8_t

from tokwb.kernel.primitives cimport Size, Text, Word
from tokwb.kernel.sure_cuts cimport PairRule

cdef enum:
    MOST_WORDS = 512  # that one call of `cut` finds


cdef class Scanner:
    cdef PairRule pairs
    cdef public bint by_vectors

    cdef Size cut(self, Text text, Size start, Size size, Size* ends) noexcept nogil
    cdef Size cut_in_doubt(self, Text text, Size start, Size size, Size* ends) noexcept nogil
    cdef Size word_end(self, Text text, Size start, Size size) noexcept nogil
    cdef Word spelled(self, Word word, uint8_t* out) noexcept nogil
