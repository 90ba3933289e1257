# The merges under a perfect hash (hash and displace; Belazzougui, Botelho and Dietzfelbinger 2009).
#
# Each pair has one slot in which it can be, so a lookup takes no branch, and several can wait for
# memory at once. Pairs fall into small buckets, and each bucket gets the first `pilot` that sends
# all its pairs to free slots. The largest buckets choose first, while there is most room.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp cimport bool as cpp_bool
from libcpp.vector cimport vector

from tokwb.kernel.large_pages cimport LargePages
from tokwb.kernel.primitives cimport scramble


cdef struct MergeSlot:
    uint64_t key  # zero if the slot is empty
    int32_t rank
    int32_t result


cdef struct Bucket:
    uint32_t start
    uint32_t size


cdef struct MergeIndex:
    uint64_t salt  # odd and random, so that no file can put all its pairs in one bucket
    vector[uint32_t] pilots  # by bucket
    vector[MergeSlot, LargePages[MergeSlot]] slots


cdef inline uint64_t merge_key(MergeIndex* index, uint32_t left, uint32_t right) noexcept nogil:
    """A hash that no two pairs share, and that is never zero."""
    return ((<uint64_t>left << 32 | right) + 1) * index.salt


cdef inline size_t bucket_of(MergeIndex* index, uint64_t key) noexcept nogil:
    return (key >> 32) * index.pilots.size() >> 32


cdef inline size_t place_under(MergeIndex* index, uint64_t key, uint64_t pilot) noexcept nogil:
    return (scramble(key ^ scramble(pilot)) >> 32) * index.slots.size() >> 32


cdef inline MergeSlot* slot_for(MergeIndex* index, uint64_t key) noexcept nogil:
    """The slot that holds `key`, if any does."""
    return &index.slots[place_under(index, key, index.pilots[bucket_of(index, key)])]


cdef inline int fill_index(MergeIndex* index, vector[MergeSlot]& merges) except -1:
    """Of a pair that is listed twice, the first counts."""
    index.pilots.resize(merges.size() // 3 + 1)
    index.slots.resize(merges.size() * 4 // 3 + 16)
    cdef vector[MergeSlot] grouped
    cdef vector[Bucket] buckets = group_by_bucket(index, merges, grouped)
    cdef vector[cpp_bool] taken = vector[cpp_bool](index.slots.size())  # it fits the CPU's cache
    cdef uint32_t at, size, largest = 0
    for at in range(buckets.size()):
        largest = max(largest, buckets[at].size)
    for size in range(largest, 0, -1):
        for at in range(buckets.size()):
            if buckets[at].size == size:
                while not take_slots(index, &grouped[buckets[at].start], size, index.pilots[at], taken):
                    index.pilots[at] += 1
    for merge in grouped:
        if merge.key:
            slot_for(index, merge.key)[0] = merge
    return 0


cdef inline vector[Bucket] group_by_bucket(
    MergeIndex* index, vector[MergeSlot]& merges, vector[MergeSlot]& grouped
) except *:
    """A counting sort into `grouped`, where a repeated pair leaves an empty place."""
    cdef vector[Bucket] buckets = vector[Bucket](index.pilots.size())
    cdef Bucket* bucket
    cdef uint32_t at, total = 0
    for merge in merges:
        buckets[bucket_of(index, merge.key)].size += 1
    for at in range(buckets.size()):
        buckets[at], total = Bucket(total, 0), total + buckets[at].size
    grouped.resize(total)
    for merge in merges:
        bucket = &buckets[bucket_of(index, merge.key)]
        at = bucket.start
        while grouped[at].key != 0 and grouped[at].key != merge.key:
            at += 1
        if grouped[at].key == 0:
            grouped[at], bucket.size = merge, bucket.size + 1
    return buckets


cdef inline bint take_slots(
    MergeIndex* index, MergeSlot* merges, size_t count, uint32_t pilot, vector[cpp_bool]& taken
) noexcept:
    """Take the slot of every merge under this pilot, or else none."""
    cdef size_t at, earlier
    for at in range(count):
        if taken[place_under(index, merges[at].key, pilot)]:
            for earlier in range(at):
                taken[place_under(index, merges[earlier].key, pilot)] = False
            return False
        taken[place_under(index, merges[at].key, pilot)] = True
    return True
