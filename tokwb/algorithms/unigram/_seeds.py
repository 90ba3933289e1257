# mypy: disable-error-code="attr-defined,no-any-return,untyped-decorator,valid-type"
"""Finding candidate pieces: sort all suffixes of the words, a symbol at a time.

Suffixes that share a prefix end up side by side, so each substring is one range of `order`, and
that range lists everywhere it occurs. For `hug` and `hut`:

    suffix   g   hug   hut   t   ug   ut
    range        [-- hu --]      [- u -]
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libcpp.algorithm import sort
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.primitives import Size, prefetch

from tokwb.runtime.threads import checkpoint

END = cython.declare(cython.const[int32_t], -1)
WORTH_COUNTING = cython.declare(cython.const[int64_t], 16)  # symbols scanned, per suffix sorted
LONG_SORT = cython.declare(cython.const[int32_t], 1 << 16)  # suffixes
SHORT_SORT = cython.declare(cython.const[int32_t], 32)

Substring = cython.struct(count=int64_t, first=int32_t, last=int32_t, length=int64_t)


@cython.final
@cython.cclass
class SubstringFinder:
    """One thread's search. Threads work on different ranges of the same `order`."""

    symbols: cython.const[int32_t][::1]
    weights: cython.const[int64_t][::1]  # by position
    order: int32_t[::1]
    longest: int32_t
    min_count: int64_t
    alphabet_size: int32_t
    keys: vector[uint64_t]  # for `order[base:]`: the symbol last sorted by, plus one; the position
    base: int32_t
    tallies: vector[int32_t]
    found: vector[Substring]

    def __init__(
        self,
        symbols: object,
        weights: object,
        order: object,
        *,
        alphabet_size: int,
        longest: int,
        min_count: int,
    ) -> None:
        self.symbols, self.weights, self.order = symbols, weights, order
        self.alphabet_size, self.longest, self.min_count = alphabet_size, longest, min_count

    def search(self, first: int32_t, last: int32_t) -> bytes:
        """The candidates in a range of `order` whose suffixes share their first symbol.

        They are `Substring` records, and each comes after those that extend it.
        """
        self.found.clear()
        self.keys.resize(last - first)
        self.base = first
        with cython.nogil:
            self.visit(first, last, 1)
        size: Size = self.found.size() * cython.sizeof(Substring)
        return cython.cast(cython.p_char, self.found.data())[:size]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit(self, first: int32_t, last: int32_t, length: int32_t) -> int64_t:
        """Search suffixes that share `length` symbols, and return how often those occur.

        A substring that always continues in the same way is no candidate, since the longer one
        covers the same text with fewer pieces.
        """
        if last - first == 1:
            return self.visit_lone(first, length)
        if last - first > LONG_SORT:  # in DNA, a quarter of the corpus starts with each letter
            with cython.gil:
                checkpoint()
        self.sort_by_symbol_at(first, last, length)
        count: int64_t = 0
        continuations: int32_t = 0
        start: int32_t = first
        while start < last:
            symbol: int32_t = self.sorted_symbol(start)
            stop: int32_t = start + 1
            while stop < last and self.sorted_symbol(stop) == symbol:
                stop += 1
            continuations += 2 if symbol == END else 1  # anything may follow a word
            if symbol == END or length == self.longest:
                for at in range(start, stop):
                    count += self.weights[self.order[at]]
            else:
                count += self.visit(start, stop, length + 1)
            start = stop
        if continuations > 1:
            self.keep(Substring(count, first, last, length))
        return count

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def visit_lone(self, first: int32_t, length: int32_t) -> int64_t:
        """`visit` for one suffix, whose only candidate is the whole rest of its word."""
        position: int32_t = self.order[first]
        while length < self.longest and self.symbols[position + length] != END:
            length += 1
        if self.symbols[position + length] == END:
            self.keep(Substring(self.weights[position], first, first + 1, length))
        return self.weights[position]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def keep(self, substring: Substring) -> cython.int:
        """Note a candidate, unless it is too rare, or is a character, which has its piece."""
        if substring.length > 1 and substring.count >= self.min_count:
            self.found.push_back(substring)
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def sort_by_symbol_at(self, first: int32_t, last: int32_t, offset: int32_t) -> cython.int:
        """Sort this range of `order` and `keys`, and leave every other range as it is."""
        keys: cython.pointer[uint64_t] = self.keys.data() + (first - self.base)
        order: cython.pointer[int32_t] = cython.address(self.order[first])
        size: int32_t = last - first
        for at in range(size):
            symbol: uint64_t = self.symbols[order[at] + offset] + 1
            keys[at] = symbol << 32 | order[at]
            if size <= SHORT_SORT:  # the search ends soon, and then reads these
                prefetch(cython.address(self.weights[order[at]]))
        if WORTH_COUNTING * size > self.alphabet_size:
            return self.sort_by_counting(keys, order, size)
        sort(keys, keys + size)
        for at in range(size):
            order[at] = cython.cast(int32_t, keys[at])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def sort_by_counting(
        self, keys: cython.pointer[uint64_t], order: cython.pointer[int32_t], size: int32_t
    ) -> cython.int:
        """A counting sort, for a range that is large beside the alphabet."""
        self.tallies.assign(self.alphabet_size + 2, 0)
        places: cython.pointer[int32_t] = self.tallies.data()
        for at in range(size):
            places[(keys[at] >> 32) + 1] += 1
        for symbol in range(self.alphabet_size):
            places[symbol + 1] += places[symbol]
        for at in range(size):
            order[places[keys[at] >> 32]] = cython.cast(int32_t, keys[at])
            places[keys[at] >> 32] += 1
        owner: uint64_t = 0  # each place is now the end of its symbol's range
        for at in range(size):
            while places[owner] <= at:
                owner += 1
            keys[at] = owner << 32
        return 0

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def sorted_symbol(self, at: int32_t) -> int32_t:
        return (self.keys[at - self.base] >> 32) - 1


def sort_by_first_symbol(
    symbols: cython.const[int32_t][::1],
    weights: cython.const[int64_t][::1],
    order: int32_t[::1],
    ends: int32_t[::1],
    counts: int64_t[:],
) -> None:
    """A counting sort of all positions into `order`.

    For each symbol, `ends` receives the end of its range, and `counts` how often it occurs.
    """
    with cython.nogil:
        for position in range(symbols.shape[0]):
            if 0 <= symbols[position] < ends.shape[0] - 1:
                ends[symbols[position] + 1] += 1
        for symbol in range(1, ends.shape[0]):
            ends[symbol] += ends[symbol - 1]
        for position in range(symbols.shape[0]):
            if symbols[position] != END:
                order[ends[symbols[position]]] = position
                ends[symbols[position]] += 1
                counts[symbols[position]] += weights[position]


def mark_longest(
    order: cython.const[int32_t][::1],
    firsts: cython.const[int32_t][::1],
    lasts: cython.const[int32_t][::1],
    longest: int32_t[::1],
    prefixes: int32_t[::1],
) -> None:
    """Give each position its longest piece, and each piece the longest piece that starts it.

    Every piece must come after those that start it, so that it paints over them.
    """
    painted = cython.declare(vector[int32_t])
    painted.resize(order.shape[0], -1)
    with cython.nogil:
        for piece in range(firsts.shape[0]):
            prefixes[piece] = painted[firsts[piece]] if firsts[piece] < lasts[piece] else -1
            for at in range(firsts[piece], lasts[piece]):
                painted[at] = piece
        for at in range(order.shape[0]):
            longest[order[at]] = painted[at]
