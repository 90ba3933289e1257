# mypy: disable-error-code="no-any-return,untyped-decorator,valid-type"
"""Forward-backward and Viterbi over every way to split the words.

A word's lattice has a node before each character, and an edge for each piece that fits there. With
alpha[i] the summed probability of all paths from the start to node i, and beta[i] that of all paths
from node i to the end, an edge from i to j is used with probability

    alpha[i] * p(piece) * beta[j] / beta[0]  =  gamma[i] * p(piece) * beta[j] / beta[i]

where gamma[i] = alpha[i] * beta[i] / beta[0] is the probability of a boundary at i. The loops use
the right-hand form: gamma stays between 0 and 1, so only beta can underflow, and no log is needed.

The pieces that start at a position are all prefixes of the longest one there. So the lattice of the
whole corpus is one number per position, `longest`, and one per piece, `prefix`.
"""

import cython
from cython.cimports.libc.math import INFINITY, log
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel.primitives import Size, prefetch

MAX_LENGTH = cython.declare(cython.const[cython.int], 16)
TINY = cython.declare(cython.const[cython.double], 1e-100)
LOOK_AHEAD = cython.declare(cython.const[cython.int], 24)

Piece = cython.struct(probability=cython.double, prefix=int32_t, length=int32_t)
Edge = cython.struct(mass=cython.double, piece=int32_t, start=cython.short, end=cython.short)


@cython.final
@cython.cclass
class Expectation:
    """One thread's part of a sum over all words, for each piece: its uses, or its loss.

    Sums are whole multiples of `1 / unit`. Whole numbers add up the same in any order, so the
    result does not depend on which thread got which words.
    """

    pieces: cython.const[Piece][::1]
    longest: cython.const[int32_t][::1]
    starts: cython.const[int32_t][::1]
    weights: cython.const[cython.double][::1]
    sums: int64_t[::1]
    unit: cython.double

    edges: vector[Edge]
    edge_count: Size
    beta: vector[cython.double]  # by position, as are the next two; scaled to avoid underflow
    inverse_beta: vector[cython.double]
    gamma: vector[cython.double]  # times the word's weight

    def __init__(
        self,
        pieces: object,
        longest: object,
        starts: object,
        weights: object,
        sums: object,
        unit: float,
        longest_word: int,
    ) -> None:
        self.pieces, self.longest, self.starts, self.weights = pieces, longest, starts, weights
        self.sums, self.unit = sums, unit
        self.edges.resize(longest_word * MAX_LENGTH)
        self.beta.resize(longest_word + MAX_LENGTH + 1)
        self.inverse_beta.resize(longest_word + 1)
        self.gamma.resize(longest_word + 1)

    def add_counts(self, first: Size, last: Size) -> None:
        """The E step for these words: add the probability of each edge to its piece's count."""
        sums: cython.pointer[int64_t] = cython.address(self.sums[0])
        with cython.nogil:
            for word in range(last - 1, first - 1, -1):
                self.weigh_edges(word, self.weights[word] * self.unit, sums)

    def add_losses(self, first: Size, last: Size) -> None:
        """Add each edge's loss to its piece's: minus the log probability of avoiding the edge."""
        with cython.nogil:
            for word in range(last - 1, first - 1, -1):
                self.weigh_edges(word, 1, cython.NULL)
                weight: cython.double = self.weights[word] * self.unit
                for at in range(self.edge_count):
                    loss: cython.double = -log(max(TINY, self.chance_to_avoid(at)))
                    self.sums[self.edges[at].piece] += cython.cast(int64_t, weight * loss)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def chance_to_avoid(self, edge: Size) -> cython.double:
        """The probability that a split of the word does not use this edge.

        Near zero, subtracting would leave only rounding. So add up the edge's rivals instead:
        every split covers the edge's first character exactly once.
        """
        edges: cython.pointer[Edge] = self.edges.data()
        if edges[edge].mass < 0.999:
            return 1 - edges[edge].mass
        rivals: cython.double = 0
        nearby: Size = MAX_LENGTH * MAX_LENGTH
        for at in range(max(0, edge - MAX_LENGTH), min(edge + nearby, self.edge_count)):
            if at != edge and edges[at].start <= edges[edge].start < edges[at].end:
                rivals += edges[at].mass
        return rivals

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def weigh_edges(
        self, word: Size, weight: cython.double, sums: cython.pointer[int64_t]
    ) -> cython.void:
        """Forward-backward. Each edge's mass becomes `weight` times the chance that it is used.

        With `sums`, that goes to the sum of the edge's piece instead.
        """
        start: int32_t = self.starts[word]
        length: int32_t = self.starts[word + 1] - 1 - start
        self.backward(start, length)
        self.forward(length, weight, sums)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def look_ahead(self, position: Size) -> cython.void:
        """Words and their positions are both taken last first, so this piece is needed soon."""
        piece: int32_t = max(0, self.longest[max(0, position - LOOK_AHEAD)])
        prefetch(cython.address(self.pieces[piece]))
        prefetch(cython.address(self.sums[piece]))

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def backward(self, start: int32_t, length: int32_t) -> cython.void:
        """From the end: beta[i] = sum of p(piece) * beta[j], over the edges from i to j.

        Each term is kept as an edge's mass. Only its ratio to the position's sum is used later, so
        `beta` can be scaled up whenever it nears underflow.
        """
        pieces: cython.pointer[cython.const[Piece]] = cython.address(self.pieces[0])
        beta: cython.pointer[cython.double] = self.beta.data()
        edge: cython.pointer[Edge] = self.edges.data()
        beta[length] = 1
        for at in range(length - 1, -1, -1):
            self.look_ahead(start + at)
            total: cython.double = 0
            piece: int32_t = self.longest[start + at]
            while piece >= 0:
                end: int32_t = at + pieces[piece].length
                mass: cython.double = pieces[piece].probability * beta[end]
                edge[0] = Edge(mass, piece, at, end)
                edge += 1
                total += mass
                piece = pieces[piece].prefix
            beta[at], self.inverse_beta[at], self.gamma[at] = total, 1 / total, 0
            if total < TINY:
                for ahead in range(at, min(at + MAX_LENGTH, length + 1)):
                    beta[ahead] /= TINY
        self.edge_count = edge - self.edges.data()

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def forward(
        self, length: int32_t, weight: cython.double, sums: cython.pointer[int64_t]
    ) -> cython.void:
        """From the start: gamma[i] flows on along the edges from i, in proportion to their mass."""
        gamma: cython.pointer[cython.double] = self.gamma.data()
        inverse_beta: cython.pointer[cython.double] = self.inverse_beta.data()
        edges: cython.pointer[Edge] = self.edges.data()
        gamma[0], gamma[length] = weight, 0
        for at in range(self.edge_count - 1, -1, -1):
            start: cython.short = edges[at].start
            flow: cython.double = gamma[start] * (edges[at].mass * inverse_beta[start])
            gamma[edges[at].end] += flow
            if sums:
                sums[edges[at].piece] += cython.cast(int64_t, flow)
            else:
                edges[at].mass = flow


def find_alternatives(
    pieces: cython.const[Piece][::1],
    longest: cython.const[int32_t][::1],
    positions: cython.const[int32_t][::1],
    first: Size,
    last: Size,
    sizes: int32_t[::1],
) -> bytes:
    """Viterbi: for each piece from `first` to `last`, its likeliest split into other pieces.

    Returns those splits end to end, as int32, and leaves each one's length in `sizes`. `positions`
    says where each piece occurs.
    """
    best = cython.declare(cython.double[17])  # by position: the probability of the best path on
    step = cython.declare(int32_t[17])  # by position: the first piece of that path
    parts = cython.declare(vector[int32_t])
    with cython.nogil:
        for whole in range(first, last):
            prefetch(cython.address(longest[positions[min(whole + 8, last - 1)]]))
            soon: Size = min(whole + 4, last - 1)
            for at in range(1, pieces[soon].length):
                prefetch(cython.address(pieces[longest[positions[soon] + at]]))
            length: int32_t = pieces[whole].length
            best[length] = 1
            for at in range(length - 1, -1, -1):
                best[at] = -INFINITY
                piece: int32_t = longest[positions[whole] + at] if at else pieces[whole].prefix
                while piece >= 0:
                    end: int32_t = at + pieces[piece].length
                    if end <= length and pieces[piece].probability * best[end] > best[at]:
                        best[at], step[at] = pieces[piece].probability * best[end], piece
                    piece = pieces[piece].prefix
            done: int32_t = 0
            sizes[whole] = 0
            while done < length:
                sizes[whole] += 1
                parts.push_back(step[done])
                done += pieces[step[done]].length
    return cython.cast(cython.p_char, parts.data())[: parts.size() * cython.sizeof(int32_t)]


def renumber(
    longest: cython.const[int32_t][::1], numbers: cython.const[int32_t][::1], out: int32_t[::1]
) -> None:
    """`out[:] = numbers[longest + 1]`, which NumPy would do through a copy, and with the GIL."""
    with cython.nogil:
        for at in range(longest.shape[0]):
            out[at] = numbers[longest[at] + 1]
