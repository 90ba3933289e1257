# Building the three fields of a `text.counts.Words` without the GIL.

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text


cdef struct WordList:
    string text
    vector[uint32_t] ends
    vector[int64_t] counts


cdef inline int append_word(WordList* words, Text word, Size size, int64_t count) except -1 nogil:
    words.text.append(<const char*>word, size)
    words.ends.push_back(words.text.size())
    words.counts.push_back(count)
    return 0


cdef inline tuple as_fields(WordList* words):
    from array import array

    ends, counts = array("I"), array("q")
    cdef Size size = words.ends.size()
    if size:
        ends.frombytes(PyMemoryView_FromMemory(<char*>words.ends.data(), 4 * size, PyBUF_READ))
        counts.frombytes(PyMemoryView_FromMemory(<char*>words.counts.data(), 8 * size, PyBUF_READ))
    return words.text.data()[: words.text.size()], ends, counts


cdef inline bint comes_before(Text one, Size size, Text other, Size other_size) noexcept nogil:
    """In byte order."""
    cdef int order = memcmp(one, other, min(size, other_size))
    return order < 0 if order else size < other_size
