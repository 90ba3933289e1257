# From the stored bytes of a text file to a block for the kernels, without the GIL.
#
# Python's decoder holds the GIL, so threads that used it would take turns. This only says yes or
# no; a file that it refuses is read again in the ordinary way, which names the fault.

from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memchr, memcpy

from tokwb.kernel.primitives cimport NEW_DOCUMENT, Size, Text


cdef inline Size character_size(Text text, Size left) noexcept nogil:
    """The size of the character that starts a text of `left` bytes, or 0 if it is not UTF-8."""
    cdef uint8_t lead = text[0]
    if lead < 0x80:
        return 1
    cdef Size size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    if not 0xC2 <= lead <= 0xF4 or size > left:
        return 0
    # The second byte's range rules out overlong forms, surrogates and what is past U+10FFFF.
    cdef uint8_t least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    cdef uint8_t most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not least <= text[1] <= most or text[size - 1] & 0xC0 != 0x80:
        return 0
    return size if size < 4 or text[2] & 0xC0 == 0x80 else 0


cdef inline bint is_utf8(Text text, Size size) noexcept nogil:
    cdef uint64_t sixteen[2]
    cdef Size at = 0, step
    while at < size:
        if at + 16 <= size:
            memcpy(sixteen, text + at, 16)
            if not (sixteen[0] | sixteen[1]) & 0x8080808080808080ULL:  # all ASCII
                at += 16
                continue
        step = character_size(text + at, size - at)
        if not step:
            return False
        at += step
    return True


cdef inline Size find(Text text, Size start, Size size, uint8_t byte) noexcept nogil:
    """Where `byte` is next, or `size`."""
    cdef Text found = <Text>memchr(text + start, byte, size - start)
    return found - text if found else size


cdef inline Size mark_lines(Text text, Size size, uint8_t* block) noexcept nogil:
    """Copy each line with 0xFF before it and without its LF, CRLF or CR. Return the size."""
    cdef Size at = 0, written = 0, end, feed = -1, carriage = -1
    while at < size:
        if feed < at:
            feed = find(text, at, size, ord("\n"))
        if carriage < at:
            carriage = find(text, at, size, ord("\r"))
        end = min(feed, carriage)
        block[written] = NEW_DOCUMENT
        memcpy(block + written + 1, text + at, end - at)
        written += 1 + end - at
        at = end + 1 + (feed == carriage + 1)
    return written
