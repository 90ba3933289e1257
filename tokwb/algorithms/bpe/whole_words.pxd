# For a model that ignores its merges: the pieces that are looked up whole, and not built.

from libc.stdint cimport int32_t, uint8_t, uint64_t
from libcpp.string cimport string
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text, scramble

cdef enum:
    NO_PIECE = -1
    FILTER_BITS = 21


cdef struct WholeWords:
    unordered_map[string, int32_t] ids
    # A bit for the hash of each. Most words that reach a segmenter are no piece, and this says so
    # with one wait for memory, where the map takes several.
    vector[uint8_t] filter


cdef inline uint64_t filter_bit(Text word, Size size) noexcept nogil:
    cdef uint64_t mixed = 1
    cdef Size at
    for at in range(size):
        mixed = scramble(mixed + word[at])
    return mixed >> 64 - FILTER_BITS


cdef inline int add_whole_word(WholeWords* words, bytes word, int32_t piece) except -1:
    cdef uint64_t bit = filter_bit(word, len(word))
    words.filter.resize(1 << FILTER_BITS >> 3)
    words.filter[bit >> 3] |= 1 << (bit & 7)
    words.ids[word] = piece
    return 0


cdef inline int32_t whole_piece(WholeWords* words, Text word, Size size) except -2 nogil:
    """The word's id, or `NO_PIECE`."""
    if words.ids.empty():
        return NO_PIECE
    cdef uint64_t bit = filter_bit(word, size)
    if not words.filter[bit >> 3] >> (bit & 7) & 1:
        return NO_PIECE
    cdef string spelled = string(<const char*>word, size)
    return words.ids[spelled] if words.ids.count(spelled) else NO_PIECE
