# mypy: disable-error-code="no-any-return,untyped-decorator"
"""Finding the most frequent pair without keeping a heap up to date."""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libcpp.queue import priority_queue
from cython.cimports.libcpp.utility import pair
from cython.cimports.tokwb.algorithms.shared._pairs import Pair, PairCorpus

Tiebreak = cython.typedef(pair[int64_t, int32_t])  # the symbols, negated; the pair's number
Claim = cython.typedef(pair[int64_t, Tiebreak])  # the count when the claim was made; the tiebreak


@cython.final
@cython.cclass
class FrequentPairs:
    """A pair's count only ever falls, so its claim in the heap is an upper bound.

    A claim that comes out on top and is still true is therefore the best. Most pairs are too rare
    ever to be merged, so those below `floor` enter only when all above it are used up.
    """

    corpus: PairCorpus
    heap: priority_queue[Claim]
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
                self.claim(number)
            self.seen = self.corpus.pairs.size()
            while not self.heap.empty():
                count: int64_t = self.heap.top().first
                best: int32_t = self.heap.top().second.second
                self.heap.pop()
                if self.corpus.pairs[best].count == count:
                    return best
                self.claim(best)
            if self.floor == 1:
                return None
            self.floor >>= 2
            self.seen = 0

    @cython.cfunc
    def claim(self, number: int32_t) -> cython.void:
        candidate: Pair = self.corpus.pairs[number]
        if candidate.count >= self.floor and candidate.right >= 0:
            symbols: int64_t = cython.cast(int64_t, candidate.left) << 32 | candidate.right
            self.heap.push(Claim(candidate.count, Tiebreak(-symbols, number)))
