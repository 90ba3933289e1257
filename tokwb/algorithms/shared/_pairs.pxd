from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

from tokwb.kernel.large_pages cimport LargePages


cdef struct Token:
    int32_t pair  # this token with the next one; -1 once it is merged into the one before
    int32_t before  # -1 at the start of a word
    int32_t after
    int32_t weight  # where its word's count is in `weights`


cdef struct Pair:
    int64_t count
    int32_t left
    int32_t right  # -1 for the end of a word; such a pair is never merged
    size_t first  # its places are `places[first:]`, up to the next pair's


cdef struct Touch:  # a place whose token starts a pair that the running merge has made
    int32_t place
    int32_t pair


cdef class PairCorpus:
    cdef vector[Token, LargePages[Token]] tokens
    cdef vector[int64_t] weights
    cdef vector[Pair, LargePages[Pair]] pairs
    cdef vector[int32_t, LargePages[int32_t]] places
    cdef vector[Touch] touched
    cdef vector[int32_t] with_left
    cdef vector[int32_t] with_right

    cdef int lay_out(
        self, const int32_t[::1] symbols, const int32_t[::1] starts, const int64_t[::1] weights
    ) except -1 nogil
    cdef size_t fetch_batch(self, int32_t pair, size_t start, size_t end) noexcept nogil
    cdef int join_at(self, int32_t place, int32_t result, int32_t first_new) except -1 nogil
    cdef int32_t new_pair(
        self, int32_t* known, int32_t left, int32_t right, int32_t first_new
    ) except -1 nogil
    cdef int move(self, int32_t place, int32_t pair, int64_t weight) except -1 nogil
    cdef int file_first_places(self) except -1 nogil
    cdef int file_places(self, size_t first_new) except -1 nogil
    cdef int make_lists(self, size_t first_new) except -1 nogil
    cdef void file(self, Touch touch) noexcept nogil
