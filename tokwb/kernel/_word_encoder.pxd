from libc.stdint cimport int32_t
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text


cdef class Stage:
    cdef vector[int32_t] ids  # only the first `id_count` are in use; 16 bytes can be read from each
    cdef Size id_count

    cdef int prepare(self, Text text, Size size) except -1 nogil
    cdef int encode(self, Text text, Size start, Size end) except -1 nogil
    cdef int free_scratch(self) except -1
