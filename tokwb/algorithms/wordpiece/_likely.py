# mypy: disable-error-code="attr-defined,no-any-return,untyped-decorator,valid-type"
"""Finding the merge that adds most to the log likelihood of the corpus under a unigram model.

With f(x) = x log x, that likelihood is the sum of f(count) over the symbols, less f(total). Merging
`a b` in n places makes a symbol of count n, and takes n from `a`, from `b` and from the total.
"""

import cython
from cython.cimports.libc.math import log, log1p
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libcpp.queue import priority_queue
from cython.cimports.libcpp.utility import pair
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.algorithms.shared._pairs import Pair, PairCorpus, Token

HeapEntry = cython.typedef(pair[cython.double, int32_t])  # a bound on the gain; the pair's number

SLACK_BITS = cython.declare(cython.const[cython.int], 7)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def change(count: int64_t, taken: int64_t) -> cython.double:
    """f(count - taken) - f(count), in a form that loses no digits to the subtraction."""
    if taken >= count:
        return -taken * log(taken)
    fraction: cython.double = cython.cast(cython.double, taken) / count
    return (count - taken) * log1p(-fraction) - taken * log(count)


@cython.final
@cython.cclass
class LikelyPairs:
    """Every pair that could gain more than `floor` has a heap entry that bounds its gain.

    A positive gain falls with the pair's count and with the total, but rises as either symbol gets
    rarer. So an entry assumes counts a little below the true ones, and a symbol's pairs are pushed
    anew only when its count sinks below what they assumed.
    """

    corpus: PairCorpus
    total: int64_t
    counts: vector[int64_t]  # by symbol, as are the next two
    assumed: vector[int64_t]
    pairs_with: vector[vector[int32_t]]  # those frequent enough to reach the floor
    heap: priority_queue[HeapEntry]
    bounds: vector[cython.double]  # by pair: that of its valid entry, or zero; others are stale
    taken: vector[cython.char]  # by pair
    floor: cython.double
    least_count: cython.double  # a rarer pair cannot reach the floor

    def __init__(self, corpus: PairCorpus, symbols: int32_t) -> None:
        self.corpus = corpus
        self.counts.resize(symbols)
        self.pairs_with.resize(symbols)
        for each in corpus.pairs:  # every token starts one pair, if only with the end of its word
            self.counts[each.left] += each.count
            self.total += each.count
        for count in self.counts:
            self.assumed.push_back(count - (count >> SLACK_BITS))
        self.start_at(self.total / 64.0)

    def take(self) -> int | None:
        """The pair that gains most, or if none gains, the most frequent. None comes twice.

        Of equals, it is that with the lowest symbols.
        """
        while (best := self.best_above_floor()) < 0 and self.floor > 0:
            self.start_at(self.floor / 4 if self.floor > 4 else 0)
        if best < 0 and (best := self.most_frequent()) < 0:
            return None
        self.taken[best] = True
        return best

    def merge(self, number: int32_t) -> None:
        """Make the pair the next symbol."""
        merging: Pair = self.corpus.pairs[number]
        merged: int64_t = self.corpus.merge(number, self.counts.size())
        self.counts.push_back(merged)
        self.assumed.push_back(merged - (merged >> SLACK_BITS))
        self.pairs_with.resize(self.counts.size())
        self.total -= merged
        self.counts[merging.left] -= merged
        self.counts[merging.right] -= merged
        self.renew_bounds(merging.left)
        self.renew_bounds(merging.right)
        self.enter_new_pairs()

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def start_at(self, floor: cython.double) -> cython.int:
        self.floor = floor
        self.least_count = max(1.0, floor / (1 + log(self.total + 1)))
        self.heap = priority_queue[HeapEntry]()
        self.bounds.clear()
        for symbol in range(self.pairs_with.size()):
            self.pairs_with[symbol].clear()
        return self.enter_new_pairs()

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def enter_new_pairs(self) -> cython.int:
        first_new: int32_t = self.bounds.size()
        self.bounds.resize(self.corpus.pairs.size())
        self.taken.resize(self.corpus.pairs.size())
        for number in range(first_new, self.bounds.size()):
            candidate: Pair = self.corpus.pairs[number]
            if candidate.count >= self.least_count and candidate.right >= 0:
                self.pairs_with[candidate.left].push_back(number)
                if candidate.right != candidate.left:
                    self.pairs_with[candidate.right].push_back(number)
                self.push(number)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def renew_bounds(self, symbol: int32_t) -> cython.int:
        """Push the symbol's pairs anew if it is rarer than they assumed, and drop the rare ones."""
        count: int64_t = self.counts[symbol]
        if count >= self.assumed[symbol]:
            return 0
        self.assumed[symbol] = count - (count >> SLACK_BITS)
        kept: cython.size_t = 0
        for number in self.pairs_with[symbol]:
            if self.corpus.pairs[number].count >= self.least_count:
                self.pairs_with[symbol][kept] = number
                kept += 1
                self.push(number)
        self.pairs_with[symbol].resize(kept)
        return 0

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def push(self, number: int32_t) -> cython.int:
        """Enter the pair's bound in the heap, unless its entry there is higher, and so a bound."""
        bound: cython.double = self.gain(number, self.assumed.data())
        if bound > max(self.floor, self.bounds[number]) and not self.taken[number]:
            self.bounds[number] = bound
            self.heap.push(HeapEntry(bound, number))
        return 0

    @cython.cfunc
    @cython.exceptval(-2, check=False)
    def best_above_floor(self) -> int32_t:
        """Pop entries until none could beat the best true gain. -1 if none is above the floor."""
        tried = cython.declare(vector[int32_t])
        best: int32_t = -1
        best_gain: cython.double = self.floor
        while not self.heap.empty() and self.heap.top().first >= best_gain:
            top: HeapEntry = self.heap.top()
            self.heap.pop()
            if self.bounds[top.second] == top.first:
                self.bounds[top.second] = 0
                tried.push_back(top.second)
                gain: cython.double = self.gain(top.second, self.counts.data())
                if gain > best_gain or (gain == best_gain and self.precedes(top.second, best)):
                    best, best_gain = top.second, gain
        for number in tried:
            if number != best:
                self.push(number)
        return best

    @cython.cfunc
    @cython.exceptval(check=False)
    def most_frequent(self) -> int32_t:
        """The most frequent pair, by a plain search: only near-random text runs out of gains."""
        best: int32_t = -1
        best_count: int64_t = 0
        for number in range(self.corpus.pairs.size()):
            count: int64_t = self.corpus.pairs[number].count
            is_better = count > best_count or (count == best_count and self.precedes(number, best))
            if is_better and self.corpus.pairs[number].right >= 0 and not self.taken[number]:
                best, best_count = number, count
        return best

    @cython.cfunc
    @cython.exceptval(check=False)
    def precedes(self, number: int32_t, rival: int32_t) -> cython.bint:
        if rival < 0:
            return False
        one: Pair = self.corpus.pairs[number]
        other: Pair = self.corpus.pairs[rival]
        return one.left < other.left if one.left != other.left else one.right < other.right

    @cython.cfunc
    @cython.exceptval(check=False)
    def gain(self, number: int32_t, counts: cython.pointer[int64_t]) -> cython.double:
        """What merging would add to the log likelihood, if the symbols had these counts."""
        candidate: Pair = self.corpus.pairs[number]
        if candidate.count == 0:
            return 0
        places: int64_t = candidate.count
        parts: cython.double
        if candidate.left == candidate.right:
            places = self.places_apart(number)
            parts = change(counts[candidate.left], 2 * places)
        else:
            parts = change(counts[candidate.left], places) + change(counts[candidate.right], places)
        return places * log(places) + parts - change(self.total, places)

    @cython.cfunc
    @cython.exceptval(check=False)
    def places_apart(self, number: int32_t) -> int64_t:
        """How often a doubled symbol would merge: `aaa` holds the pair twice, and merges once."""
        corpus: PairCorpus = self.corpus
        is_last: cython.bint = number + 1 == cython.cast(int32_t, corpus.pairs.size())
        end: cython.size_t = corpus.places.size() if is_last else corpus.pairs[number + 1].first
        places: int64_t = 0
        taken: int32_t = -1
        for at in range(corpus.pairs[number].first, end):
            token: Token = corpus.tokens[corpus.places[at]]
            if token.pair == number and corpus.places[at] != taken:
                places += corpus.weights[token.weight]
                taken = token.after
        return places
