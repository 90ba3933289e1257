# For a model that ignores its merges: the pieces that are looked up whole, and not built.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp
from libcpp.string cimport string
from libcpp.vector cimport vector

from tokwb.kernel.primitives cimport Size, Text, scramble

cdef enum:
    NO_PIECE = -1


cdef struct WholeWord:
    size_t start  # in `spellings`
    int32_t size
    int32_t piece


cdef struct WholeWords:
    # Open addressing, at most half full. Most words that reach a segmenter are no piece, and the
    # small `checks` say so with one wait for memory.
    vector[uint8_t] checks  # bits of the hash, or zero if the slot is empty
    vector[WholeWord] slots
    string spellings


cdef inline size_t slot_of(WholeWords* words, Text word, Size size, uint8_t* check) noexcept nogil:
    """The slot that holds the word, or else the empty one where it would go."""
    cdef uint64_t mixed = 1
    cdef size_t at, mask = words.slots.size() - 1
    for at in range(size):
        mixed = scramble(mixed + word[at])
    at, check[0] = mixed >> 40 & mask, mixed >> 32 | 1
    while words.checks[at] and not (
        words.checks[at] == check[0]
        and words.slots[at].size == size
        and memcmp(words.spellings.data() + words.slots[at].start, word, size) == 0
    ):
        at = at + 1 & mask
    return at


cdef inline int fill_whole_words(WholeWords* words, piece_ids) except -1:
    cdef bytes word
    cdef uint8_t check
    words.slots.resize(2 << len(piece_ids).bit_length() if piece_ids else 0)
    words.checks.resize(words.slots.size())
    for word, piece in piece_ids.items():
        at = slot_of(words, word, len(word), &check)
        words.checks[at], words.slots[at] = check, WholeWord(words.spellings.size(), len(word), piece)
        words.spellings.append(<const char*>word, len(word))
    return 0


cdef inline int32_t whole_piece(WholeWords* words, Text word, Size size) noexcept nogil:
    """The word's id, or `NO_PIECE`."""
    if words.slots.empty():
        return NO_PIECE
    cdef uint8_t check
    cdef size_t at = slot_of(words, word, size, &check)
    return words.slots[at].piece if words.checks[at] else NO_PIECE
