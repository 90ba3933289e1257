# mypy: disable-error-code="attr-defined,no-any-return,untyped-decorator,valid-type"
"""The distinct words as linked tokens, with the count and the places of every adjacent pair.

Here `low` occurs 5 times and `lot` twice, and `l o` is merged. `$` is the end of a word.

    before   place    0     1     2       3     4     5
             token    l --> o --> w       l --> o --> t
             its pair l o   o w   w $     l o   o t   t $

             l o: count 7, places 0 3     o w: count 5, place 1     o t: count 2, place 4

    after    place    0     1     2       3     4     5
             token    lo -------> w       lo -------> t
             its pair lo w  -     w $     lo t  -     t $

             l o, o w, o t: count 0       lo w: count 5, place 0    lo t: count 2, place 3

Nothing moves: the left token takes over, the right one is unlinked, and each word's count passes
from the pairs that are gone to those that are new. So a merge costs only its own occurrences,
where the textbook algorithm counts every pair of the corpus again.

It needs no hash table: each token names the pair that it starts, and every pair that a merge
creates holds the new symbol, so the other symbol identifies it. All occurrences of a pair arise in
that one merge, so its list of places is written once. Places where the pair has since gone stay
listed, and are skipped.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.tokwb.algorithms.shared._pairs import Pair, Token, Touch
from cython.cimports.tokwb.kernel.pair_table import (
    PairTable,
    add_pair,
    prefetch_pair,
    reserve_pairs,
)
from cython.cimports.tokwb.kernel.primitives import prefetch

END = cython.declare(cython.const[int32_t], -1)
LOOK_AHEAD = cython.declare(cython.const[cython.int], 16)
BATCH = cython.declare(cython.const[cython.int], 128)


@cython.final
@cython.cclass
class PairCorpus:
    """`pairs[p].count` is always the summed weight of the tokens whose `pair` is `p`."""

    def __init__(
        self,
        symbols: cython.const[int32_t][::1],
        starts: cython.const[int32_t][::1],
        weights: cython.const[int64_t][::1],
    ) -> None:
        with cython.nogil:
            # Reserved memory costs nothing until it is used, and is never copied to grow.
            self.places.reserve(3 * symbols.shape[0])
            self.pairs.reserve(symbols.shape[0])
            self.lay_out(symbols, starts, weights)
            self.file_first_places()

    def symbols_of(self, pair: int32_t) -> tuple[int, int]:
        """The left and right symbols of the pair with this number."""
        return self.pairs[pair].left, self.pairs[pair].right

    def merge(self, pair: int32_t, result: int32_t) -> int:
        """Turn the pair into `result`, the highest symbol so far. Return how often it did."""
        first_new: int32_t = self.pairs.size()
        start: cython.size_t = self.pairs[pair].first
        end: cython.size_t = (
            self.pairs[pair + 1].first if pair + 1 < first_new else self.places.size()
        )
        merged: int64_t = 0
        with cython.nogil:
            self.with_left.resize(result + 1, -1)
            self.with_right.resize(result + 2, -1)
            while start < end:
                # Places are in order, so `aaa` merges from the left.
                for at in range(start, self.fetch_batch(pair, start, min(start + BATCH, end))):
                    place: int32_t = self.places[at]
                    if self.tokens[place].pair == pair:
                        merged += self.weights[self.tokens[place].weight]
                        self.join_at(place, result, first_new)
                start += BATCH
            self.file_places(first_new)
        return merged

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def lay_out(
        self,
        symbols: cython.const[int32_t][::1],
        starts: cython.const[int32_t][::1],
        weights: cython.const[int64_t][::1],
    ) -> cython.int:
        """Make a token per symbol, and count the pairs. Ranked words mostly share a weight."""
        seen = cython.declare(PairTable)
        seen.used = 0
        reserve_pairs(cython.address(seen), 1024)
        self.tokens.reserve(symbols.shape[0])
        for word in range(weights.shape[0]):
            if self.weights.empty() or self.weights.back() != weights[word]:
                self.weights.push_back(weights[word])
            for at in range(starts[word], starts[word + 1] - 1):
                ahead: int32_t = min(at + LOOK_AHEAD, symbols.shape[0] - 2)
                prefetch_pair(cython.address(seen), symbols[ahead], symbols[ahead + 1])
                left: int32_t = symbols[at]
                right: int32_t = symbols[at + 1]
                pair: int32_t = add_pair(cython.address(seen), left, right, seen.used, 0).first
                if pair == cython.cast(int32_t, self.pairs.size()):
                    self.pairs.push_back(Pair(0, left, right, 0))
                place: int32_t = self.tokens.size()
                before: int32_t = place - 1 if at > starts[word] else -1
                self.tokens.push_back(Token(pair, before, place + 1, self.weights.size() - 1))
                self.pairs[pair].count += weights[word]
                self.pairs[pair].first += 1
        self.tokens.push_back(Token(-1, -1, -1, 0))  # so that every token has one after it
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def fetch_batch(self, pair: int32_t, start: cython.size_t, end: cython.size_t) -> cython.size_t:
        """Ask memory for the tokens at these places, and then for the pairs beside them.

        Places that still have the pair move to the front, as its list is not needed again. Return
        where those end.
        """
        for at in range(start, end):
            prefetch(self.tokens.data() + self.places[at] - 1)
            prefetch(self.tokens.data() + self.places[at] + 2)
        kept: cython.size_t = start
        for at in range(start, end):
            self.places[kept] = self.places[at]
            kept += self.tokens[self.places[at]].pair == pair
        for at in range(start, kept):
            token: Token = self.tokens[self.places[at]]
            prefetch(self.pairs.data() + self.tokens[max(0, token.before)].pair)
            prefetch(self.pairs.data() + self.tokens[token.after].pair)
        return kept

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def join_at(self, place: int32_t, result: int32_t, first_new: int32_t) -> cython.int:
        """`x a b y` becomes `x ab y`: three pairs lose the word's weight, and two gain it."""
        token: cython.pointer[Token] = cython.address(self.tokens[place])
        taken: cython.pointer[Token] = cython.address(self.tokens[token.after])
        weight: int64_t = self.weights[token.weight]
        known: cython.pointer[int32_t]
        if token.before >= 0:
            left: int32_t = self.pairs[self.tokens[token.before].pair].left
            known = cython.address(self.with_left[left])
            self.move(token.before, self.new_pair(known, left, result, first_new), weight)
        right: int32_t = self.pairs[taken.pair].right
        self.pairs[taken.pair].count -= weight
        taken.pair = -1
        token.after = taken.after
        if right != END:
            self.tokens[token.after].before = place
        known = cython.address(self.with_right[right + 1])
        return self.move(place, self.new_pair(known, result, right, first_new), weight)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def new_pair(
        self, known: cython.pointer[int32_t], left: int32_t, right: int32_t, first_new: int32_t
    ) -> int32_t:
        """The number of a pair that this merge makes, which is added the first time it is met.

        `known` remembers the number; what it holds from an earlier merge is out of date.
        """
        if known[0] < first_new:
            known[0] = self.pairs.size()
            self.pairs.push_back(Pair(0, left, right, 0))
        return known[0]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def move(self, place: int32_t, pair: int32_t, weight: int64_t) -> cython.int:
        """Make the token at `place` start `pair`, and take its weight over from its old pair."""
        self.pairs[self.tokens[place].pair].count -= weight
        self.pairs[pair].count += weight
        self.tokens[place].pair = pair
        if not self.touched.empty() and self.touched.back().place == place:  # as in `a b a b`
            self.pairs[self.touched.back().pair].first -= 1
            self.touched.pop_back()
        self.touched.push_back(Touch(place, pair))
        self.pairs[pair].first += 1
        return 0

    # Places are listed under their pairs by a counting sort, which keeps them in order. Until
    # then, a new pair's `first` counts its places.

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def file_first_places(self) -> cython.int:
        self.make_lists(0)
        last: int32_t = self.tokens.size() - 2  # the very last token belongs to no word
        for place in range(last, -1, -1):
            self.file(Touch(place, self.tokens[place].pair))
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def file_places(self, first_new: cython.size_t) -> cython.int:
        self.make_lists(first_new)
        while not self.touched.empty():
            self.file(self.touched.back())
            self.touched.pop_back()
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def make_lists(self, first_new: cython.size_t) -> cython.int:
        """Give each new pair its stretch of `places`, and leave `first` at the end of that."""
        end: cython.size_t = self.places.size()
        for pair in range(first_new, self.pairs.size()):
            end += self.pairs[pair].first
            self.pairs[pair].first = end
        self.places.resize(end)
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def file(self, touch: Touch) -> cython.void:
        self.pairs[touch.pair].first -= 1
        self.places[self.pairs[touch.pair].first] = touch.place
