# Finding most ends of words 64 bytes at a time.
#
# In ordinary text, two neighbouring ASCII characters nearly always settle whether a word ends
# between them. So each byte gets one of a few classes, and a small table says of each pair of
# classes "cut", "join" or "in doubt". The cuts before the first doubt need no further thought.

from libc.stdint cimport uint8_t, uint64_t

from tokwb.kernel.primitives cimport Size, Text

cdef extern from *:
    """
    #include <stdint.h>
    struct PairRule { uint8_t class_of[256], cuts[16], sure[16]; };
    struct Verdicts { uint64_t cuts, doubts; };

    #if defined(__GNUC__) && defined(__x86_64__)
    #include <immintrin.h>
    #define TOKWB_AVX2 __attribute__((target("avx2"))) static inline

    // table[index] for 32 indices below 16. An index with its top bit set gives zero.
    TOKWB_AVX2 __m256i look_up(const uint8_t* table, __m256i indices) {
        __m256i both_halves = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table));
        return _mm256_shuffle_epi8(both_halves, indices);
    }

    // The classes of 32 bytes, by one look-up for each 16 of the visible ASCII characters.
    TOKWB_AVX2 __m256i classes_at(const PairRule* rule, const uint8_t* text) {
        __m256i bytes = _mm256_loadu_si256((const __m256i*)text), classes = _mm256_setzero_si256();
        for (int row = 0x20; row < 0x80; row += 16) {
            __m256i column = _mm256_xor_si256(bytes, _mm256_set1_epi8(row));
            column = _mm256_adds_epu8(column, _mm256_set1_epi8(0x70));  // sets the top bit from 16 on
            classes = _mm256_or_si256(classes, look_up(rule->class_of + row, column));
        }
        return classes;
    }

    // A bit for each of 32 pairs: whether `table[before]` lacks the bit of the class `after`.
    TOKWB_AVX2 uint32_t lacks(const uint8_t* table, __m256i before, __m256i after) {
        static const uint8_t bit_of[16] = {1, 2, 4, 8, 16, 32, 64, 128};
        __m256i found = _mm256_and_si256(look_up(table, before), look_up(bit_of, after));
        return _mm256_movemask_epi8(_mm256_cmpeq_epi8(found, _mm256_setzero_si256()));
    }

    TOKWB_AVX2 Verdicts judge_by_vectors(const PairRule* rule, const uint8_t* text) {
        Verdicts verdicts = {0, 0};
        for (int at = 0; at < 64; at += 32) {
            __m256i before = classes_at(rule, text + at), after = classes_at(rule, text + at + 1);
            verdicts.cuts |= (uint64_t)~lacks(rule->cuts, before, after) << at;
            verdicts.doubts |= (uint64_t)lacks(rule->sure, before, after) << at;
        }
        return verdicts;
    }

    static inline bool has_vectors() { return __builtin_cpu_supports("avx2"); }
    #else
    static inline bool has_vectors() { return false; }
    static inline Verdicts judge_by_vectors(const PairRule*, const uint8_t*) { return {0, 1}; }
    #endif
    """
    cdef struct PairRule:
        uint8_t class_of[256]  # 0 for all but visible ASCII and the space
        uint8_t cuts[16]  # by class: a bit for each class before which a word ends
        uint8_t sure[16]  # by class: a bit for each class before which `cuts` can be trusted

    cdef struct Verdicts:  # bit i is about the place between bytes i and i + 1
        uint64_t cuts
        uint64_t doubts

    bint has_vectors() noexcept nogil
    Verdicts judge_by_vectors(const PairRule* rule, Text text) noexcept nogil


cdef inline Verdicts judge_by_bytes(const PairRule* rule, Text text) noexcept nogil:
    """What `judge_by_vectors` gives, as far as the first doubt, on any processor."""
    cdef uint64_t cuts = 0
    cdef int at, before, after = rule.class_of[text[0]]
    for at in range(64):
        before, after = after, rule.class_of[text[at + 1]]
        if not rule.sure[before] >> after & 1:
            return Verdicts(cuts, 1ULL << at)
        cuts |= <uint64_t>(rule.cuts[before] >> after & 1) << at
    return Verdicts(cuts, 0)


cdef inline uint64_t sure_cuts(
    const PairRule* rule, Text text, Size size, bint by_vectors
) noexcept nogil:
    """Bit i says that a word ends after byte i. `text` starts a word, and is padded."""
    if not rule.sure[rule.class_of[text[0]]] >> rule.class_of[text[1]] & 1:  # often, in source code
        return 0
    cdef Verdicts found = judge_by_vectors(rule, text) if by_vectors else judge_by_bytes(rule, text)
    if size <= 64:  # the last byte's neighbour is no part of the text
        found.doubts |= 1ULL << size - 1
    return found.cuts & (found.doubts & -found.doubts) - 1
