# mypy: disable-error-code="no-any-return,untyped-decorator"
"""Finding the most frequent pair without keeping a heap up to date."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libcpp.queue import priority_queue
from cython.cimports.libcpp.utility import pair
from cython.cimports.tokwb.algorithms.shared._pairs import Pair, PairCorpus

Tiebreak = cython.typedef(pair[int64_t, int32_t])  # the symbols, negated; the pair's number
HeapEntry = cython.typedef(pair[int64_t, Tiebreak])  # the count when it was pushed; the tiebreak


@cython.final
@cython.cclass
class FrequentPairs:
    """A lazy max-heap of pairs: a merge changes counts, and leaves their entries stale.

    A pair's count only ever falls, so its entry is an upper bound. One that comes out on top with
    its count unchanged is therefore the best; a stale one is pushed again. Most pairs are too rare
    ever to be merged, so those below `floor` enter only when all above it are used up.
    """

    corpus: PairCorpus
    heap: priority_queue[HeapEntry]
    floor: int64_t
    seen: cython.size_t  # pairs before this one are in the heap, taken, or below the floor

    def __init__(self, corpus: PairCorpus) -> None:
        self.corpus = corpus
        self.floor = 1 << 8

    def take(self) -> int | None:
        """The most frequent pair; of equals, that with the lowest symbols.

        One that the caller does not merge may be offered again, but not for ever.
        """
        while True:
            for number in range(self.seen, self.corpus.pairs.size()):
                self.push(number)
            self.seen = self.corpus.pairs.size()
            while not self.heap.empty():
                count: int64_t = self.heap.top().first
                best: int32_t = self.heap.top().second.second
                self.heap.pop()
                if self.corpus.pairs[best].count == count:
                    return best
                self.push(best)
            if self.floor == 1:
                return None
            self.floor >>= 2
            self.seen = 0

    @cython.cfunc
    def push(self, number: int32_t) -> cython.void:
        candidate: Pair = self.corpus.pairs[number]
        if candidate.count >= self.floor and candidate.right >= 0:
            symbols: int64_t = cython.cast(int64_t, candidate.left) << 32 | candidate.right
            self.heap.push(HeapEntry(candidate.count, Tiebreak(-symbols, number)))
