# Steps of a few instructions that every kernel inlines.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef extern from *:
    """
    #if defined(__GNUC__)
    #define tokwb_prefetch(address) __builtin_prefetch(address)
    #define tokwb_lowest_bit(bits) __builtin_ctzll(bits)
    #else
    #include <intrin.h>
    #define tokwb_prefetch(address) ((void)0)
    static inline int tokwb_lowest_bit(unsigned long long bits) {
        unsigned long place;
        _BitScanForward64(&place, bits);
        return place;
    }
    #endif
    """
    void prefetch "tokwb_prefetch"(const void* address) noexcept nogil
    int lowest_bit "tokwb_lowest_bit"(uint64_t bits) noexcept nogil  # its place; `bits` is not 0

ctypedef Py_ssize_t Size
ctypedef const uint8_t* Text

cdef enum:
    KEY_BYTES = 16
    PADDING = 64  # bytes after every text, so that keys and vectors can be loaded whole
    NEW_DOCUMENT = 0xFF  # in a block of UTF-8, this byte comes before each document


cdef struct Word:
    Text text
    Size size


cdef struct Character:
    uint32_t code
    int32_t size


cdef inline Character character_at(const uint8_t* text) noexcept nogil:
    """The character that starts at `text`, which must be valid UTF-8."""
    cdef uint32_t lead = text[0]
    if lead < 0x80:
        return Character(lead, 1)
    if lead < 0xE0:
        return Character((lead & 0x1F) << 6 | text[1] & 0x3F, 2)
    if lead < 0xF0:
        return Character((lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | text[2] & 0x3F, 3)
    return Character(
        (lead & 0x07) << 18 | (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | text[3] & 0x3F, 4
    )


cdef struct WordKey:
    uint64_t low
    uint64_t high


cdef inline WordKey key_of(const uint8_t* word, Py_ssize_t size) noexcept nogil:
    """A word's first 16 bytes, inverted, then zeros.

    UTF-8 has no byte 0xFF, so no inverted byte is zero. Words of up to 16 bytes therefore have
    equal keys only if they are equal, and an all-zero key can mean an empty slot.
    """
    cdef const char* ones_then_zeros = (
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    )
    cdef WordKey key, mask
    memcpy(&key, word, KEY_BYTES)
    memcpy(&mask, ones_then_zeros + KEY_BYTES - min(size, <Py_ssize_t>KEY_BYTES), KEY_BYTES)
    return WordKey(~key.low & mask.low, ~key.high & mask.high)


cdef inline bint same_key(WordKey one, WordKey other) noexcept nogil:
    return (one.low ^ other.low) | (one.high ^ other.high) == 0


cdef inline uint64_t scramble(uint64_t value) noexcept nogil:
    """Fibonacci hashing: the high bits of the result depend on all of `value`."""
    return value * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t hash_of(WordKey key) noexcept nogil:
    cdef uint64_t mixed = scramble(key.low) + key.high
    return scramble(mixed ^ mixed >> 32)


cdef inline uint64_t hash_of_word(WordKey key, Text word, Size size) noexcept nogil:
    """The hash of a word of any size, whose key is `key`."""
    cdef uint64_t mixed = hash_of(key)
    cdef Size at
    for at in range(KEY_BYTES, size, 16):
        mixed = scramble(mixed ^ mixed >> 32) + hash_of(key_of(word + at, size - at))
    return mixed
