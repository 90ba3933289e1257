# The merges under a perfect hash (hash and displace; Belazzougui, Botelho and Dietzfelbinger 2009).
#
# Each pair has one slot in which it can be, so a lookup takes no branch, and several can wait for
# memory at once. Pairs fall into small buckets, and each bucket gets the first `pilot` that sends
# all its pairs to free slots. The largest buckets choose first, while there is most room.

from libc.stdint cimport int32_t, uint32_t, uint64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from tokwb.kernel.large_pages cimport LargePages
from tokwb.kernel.primitives cimport scramble


cdef struct MergeSlot:
    uint64_t key  # zero if the slot is empty
    int32_t rank
    int32_t result


cdef struct MergeIndex:
    uint64_t salt  # odd and random, so that no file can put all its pairs in one bucket
    vector[uint32_t] pilots  # by bucket
    vector[MergeSlot, LargePages[MergeSlot]] slots


cdef inline uint64_t merge_key(MergeIndex* index, uint32_t left, uint32_t right) noexcept nogil:
    """A hash that no two pairs share, and that is never zero."""
    return ((<uint64_t>left << 32 | right) + 1) * index.salt


cdef inline size_t bucket_of(MergeIndex* index, uint64_t key) noexcept nogil:
    return (key >> 32) * index.pilots.size() >> 32


cdef inline MergeSlot* slot_under(MergeIndex* index, uint64_t key, uint64_t pilot) noexcept nogil:
    return &index.slots[(scramble(key ^ scramble(pilot)) >> 32) * index.slots.size() >> 32]


cdef inline MergeSlot* slot_for(MergeIndex* index, uint64_t key) noexcept nogil:
    """The slot that holds `key`, if any does."""
    return slot_under(index, key, index.pilots[bucket_of(index, key)])


cdef inline int fill_index(MergeIndex* index, vector[MergeSlot]& merges) except -1:
    index.pilots.resize(merges.size() // 3 + 1)
    index.slots.resize(merges.size() * 4 // 3 + 16)
    cdef vector[vector[MergeSlot]] buckets
    cdef vector[pair[int, size_t]] largest_first
    cdef size_t bucket
    buckets.resize(index.pilots.size())
    for merge in merges:
        buckets[bucket_of(index, merge.key)].push_back(merge)
    for bucket in range(buckets.size()):
        largest_first.push_back(pair[int, size_t](-<int>buckets[bucket].size(), bucket))
    sort(largest_first.begin(), largest_first.end())
    for entry in largest_first:
        bucket = entry.second
        while not place_all(index, buckets[bucket], index.pilots[bucket]):
            index.pilots[bucket] += 1
    return 0


cdef inline bint place_all(MergeIndex* index, vector[MergeSlot]& bucket, uint32_t pilot) noexcept:
    """Put every merge in its slot under this pilot, or else none."""
    cdef size_t at, placed
    cdef MergeSlot* slot
    for at in range(bucket.size()):
        slot = slot_under(index, bucket[at].key, pilot)
        if slot.key == 0:
            slot[0] = bucket[at]
        elif slot.key != bucket[at].key:  # of a pair that is listed twice, the first counts
            for placed in range(at):
                slot_under(index, bucket[placed].key, pilot).key = 0
            return False
    return True
