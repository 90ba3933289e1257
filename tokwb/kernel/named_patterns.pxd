# The named patterns of `text/patterns.py`, written out: each function is one of their choices.
#
# A function takes the place where a match would start, and gives where it ends. It gives the start
# back if there is no match.

from libc.stdint cimport uint8_t

from tokwb.kernel.primitives cimport Character, Size, Text, character_at

cdef enum:  # the sets that a character can be in, as `text/character_sets.py` lists them
    UPPER = 1
    LOWER = 2
    LETTER = 4
    NUMBER = 8
    WHITE = 16
    NEWLINE = 32
    SIGN = 64
    SLASH = 128


cdef struct Subject:
    Text text
    Size size
    Text sets_of  # by code point


cdef inline uint8_t sets_at(const Subject* s, Size at) noexcept nogil:
    return s.sets_of[character_at(s.text + at).code] if at < s.size else 0


cdef inline Size run_of(const Subject* s, Size at, uint8_t sets) noexcept nogil:
    """`[sets]*`"""
    cdef Character character
    while at < s.size:
        character = character_at(s.text + at)
        if not s.sets_of[character.code] & sets:
            break
        at += character.size
    return at


cdef inline Size step_back(const Subject* s, Size at) noexcept nogil:
    """Where the character that ends at `at` starts."""
    at -= 1
    while s.text[at] & 0xC0 == 0x80:
        at -= 1
    return at


cdef inline Size back_to_last(const Subject* s, Size start, Size end, uint8_t sets) noexcept nogil:
    """Backtrack from `end` until the match ends in one of `sets`."""
    while end > start and not sets_at(s, step_back(s, end)) & sets:
        end = step_back(s, end)
    return end


cdef inline Size contraction(const Subject* s, Size start, bint any_case) noexcept nogil:
    """`'s|'t|'re|'ve|'m|'ll|'d`"""
    if start + 1 >= s.size or s.text[start] != ord("'"):
        return start
    cdef uint8_t case_bit = 0x20 if any_case else 0
    cdef uint8_t first = s.text[start + 1] | case_bit
    cdef uint8_t second = s.text[start + 2] | case_bit if start + 2 < s.size else 0
    if first in b"stmd":
        return start + 2
    if (first in b"rv" and second == ord("e")) or first == second == ord("l"):
        return start + 3
    cdef bint is_long_s = character_at(s.text + start + 1).code == 0x17F  # which folds to "s"
    return start + 3 if any_case and is_long_s else start


cdef inline Size spaced_run(const Subject* s, Size start, uint8_t sets) noexcept nogil:
    """` ?[sets]+`"""
    cdef Size first = start + (s.text[start] == ord(" "))
    cdef Size end = run_of(s, first, sets)
    return end if end > first else start


cdef inline Size after_lead(const Subject* s, Size start) noexcept nogil:
    r"""`[^\r\n\p{L}\p{N}]?`"""
    if sets_at(s, start) & (NEWLINE | LETTER | NUMBER):
        return start
    return start + character_at(s.text + start).size


cdef inline Size led_letters(const Subject* s, Size start) noexcept nogil:
    r"""`[^\r\n\p{L}\p{N}]?\p{L}+`"""
    cdef Size first = after_lead(s, start)
    cdef Size end = run_of(s, first, LETTER)
    return end if end > first else start


cdef inline Size ending_in_lower(const Subject* s, Size start) noexcept nogil:
    """`[UPPER]*[LOWER]+`. Marks, and letters without case, are in both sets."""
    return back_to_last(s, start, run_of(s, run_of(s, start, UPPER), LOWER), LOWER)


cdef inline Size cased_word(const Subject* s, Size start) noexcept nogil:
    """o200k's first two choices, in the order in which backtracking tries them."""
    cdef Size first = after_lead(s, start)
    cdef Size end = ending_in_lower(s, first)
    if end == first and sets_at(s, start) & LOWER:  # the lead is a mark, which is a word itself
        end = ending_in_lower(s, start)
    elif end == first:
        end = run_of(s, first, UPPER)
        if end == first:
            return start
    return contraction(s, end, True)


cdef inline Size number(const Subject* s, Size at, Size digits) noexcept nogil:
    r"""`\p{N}{1,digits}`"""
    while digits and sets_at(s, at) & NUMBER:
        at += character_at(s.text + at).size
        digits -= 1
    return at


cdef inline Size signs(const Subject* s, Size start, uint8_t trailing) noexcept nogil:
    r"""` ?[^\s\p{L}\p{N}]+[trailing]*`"""
    cdef Size end = spaced_run(s, start, SIGN)
    return run_of(s, end, trailing) if end > start else start


cdef inline Size white_space(
    const Subject* s, Size at, uint8_t kept_from, uint8_t newlines
) noexcept nogil:
    r"""`\s*[newlines]+|\s+(?!\S)|\s+`, in one pass.

    Without a newline, the last character is left for the next word, unless that is `kept_from`.
    """
    cdef Size start = at, last = at, after_newline = 0
    cdef uint8_t sets = sets_at(s, at)
    while sets & WHITE:
        last, at = at, at + character_at(s.text + at).size
        after_newline = at if sets & newlines else after_newline
        sets = sets_at(s, at)
    if after_newline:
        return after_newline
    return at if at == s.size or sets & kept_from or last == start else last


cdef inline Size gpt2_word(const Subject* s, Size start, Size digits) noexcept nogil:
    """With `digits`, numbers have been cut out first, so no space joins them."""
    cdef Size end = contraction(s, start, False)
    if end == start:
        end = spaced_run(s, start, LETTER)
    if end == start:
        end = number(s, start, digits) if digits else spaced_run(s, start, NUMBER)
    if end == start:
        end = spaced_run(s, start, SIGN)
    return end if end > start else white_space(s, start, NUMBER if digits else 0, 0)


cdef inline Size later_word(
    const Subject* s, Size start, Size digits, bint numbers_first, bint is_o200k
) noexcept nogil:
    """The patterns after GPT-2's: cl100k and its kin, and o200k."""
    cdef Size end = cased_word(s, start) if is_o200k else contraction(s, start, True)
    if end == start and not is_o200k:
        end = led_letters(s, start)
    if end == start:
        end = number(s, start, digits)
    if end == start:
        end = signs(s, start, NEWLINE | SLASH if is_o200k else NEWLINE)
    return end if end > start else white_space(s, start, NUMBER if numbers_first else 0, NEWLINE)
