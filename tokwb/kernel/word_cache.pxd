# The ids of words that an encoder has split before. It forgets, and so its size is bounded.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy
from libcpp.vector cimport vector

from tokwb.kernel.large_pages cimport LargePages
from tokwb.kernel.primitives cimport Size, Text, WordKey, hash_of, hash_of_word, key_of

cdef enum:
    FIRST_BITS = 12  # so that a few short texts cost little time and memory
    FULL_BITS = 18
    SHORT_IDS = 4
    COUNT_SHIFT = 24  # ids need 21 bits, so the last one has room above it for their count
    IN_LONG_CACHE = 5  # as a count: the word has too many ids for its entry

    LONG_BITS = 17
    LONG_BYTES = 256
    RECORD_ROOM = 1 << 21


# Words of up to 16 bytes and 4 ids, which is nearly all: one entry holds the word and its ids.

cdef struct Entry:
    WordKey key
    int32_t ids[SHORT_IDS]


cdef inline Entry* entries_for(Entry* entries, int bits, WordKey key) noexcept nogil:
    """The two neighbours in which a word may be. Together they are one cache line."""
    return entries + 2 * (hash_of(key) >> 65 - bits)


cdef inline Size count_of(const Entry* entry) noexcept nogil:
    return entry.ids[SHORT_IDS - 1] >> COUNT_SHIFT


cdef inline void copy_ids(const Entry* entry, int32_t* out) noexcept nogil:
    """Always four, which takes no branch. The next word overwrites the excess."""
    memcpy(out, entry.ids, sizeof(entry.ids))
    out[SHORT_IDS - 1] = entry.ids[SHORT_IDS - 1] & (1 << COUNT_SHIFT) - 1


cdef inline void keep_short(Entry* entries, WordKey key, int32_t* ids, Size count) noexcept nogil:
    """The newest word takes the first of its two entries, and the older of the two is forgotten."""
    entries[1] = entries[0]
    entries.key = key
    memcpy(entries.ids, ids, sizeof(entries.ids))
    entries.ids[SHORT_IDS - 1] &= (1 << COUNT_SHIFT) - 1
    entries.ids[SHORT_IDS - 1] |= min(count, <Size>IN_LONG_CACHE) << COUNT_SHIFT


# The other words, such as most of those in Cyrillic or Devanagari.

cdef struct LongSlot:
    uint32_t check  # bits of the hash, which spare most misses a look at the record
    uint32_t record  # 0 if the slot is empty


cdef struct LongCache:
    vector[LongSlot, LargePages[LongSlot]] slots
    vector[int32_t] records  # each is the word's size, the count of its ids, those, and the word


cdef inline LongSlot* slot_for(LongCache* cache, Text word, Size size) except NULL nogil:
    """The one slot in which the word may be. It is emptied if another word has it."""
    if cache.records.empty() or cache.records.size() > RECORD_ROOM:
        cache.slots.assign(1 << LONG_BITS, LongSlot(0, 0))
        cache.records.assign(1, 0)
    cdef uint64_t mixed = hash_of_word(key_of(word, size), word, size)
    cdef LongSlot* slot = &cache.slots[mixed >> 64 - LONG_BITS]
    cdef uint32_t check = mixed >> 16
    cdef int32_t* record = &cache.records[slot.record]
    if slot.check != check or record[0] != size or memcmp(record + 2 + record[1], word, size):
        slot[0] = LongSlot(check, 0)
    return slot


cdef inline Size long_count_of(LongCache* cache, LongSlot* slot) noexcept nogil:
    return cache.records[slot.record + 1]


cdef inline Size copy_long_ids(LongCache* cache, LongSlot* slot, int32_t* out) noexcept nogil:
    cdef int32_t* record = &cache.records[slot.record]
    memcpy(out, record + 2, record[1] * sizeof(int32_t))
    return record[1]


cdef inline int keep_long(
    LongCache* cache, LongSlot* slot, Text word, Size size, int32_t* ids, Size count
) except -1 nogil:
    cdef size_t start = cache.records.size()
    cache.records.resize(start + 2 + count + (size + 3) // 4)
    cdef int32_t* record = &cache.records[start]
    record[0], record[1] = size, count
    memcpy(record + 2, ids, count * sizeof(int32_t))
    memcpy(record + 2 + count, word, size)
    slot.record = start
    return 0
