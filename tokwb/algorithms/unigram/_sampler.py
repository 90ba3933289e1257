# mypy: disable-error-code="attr-defined,misc,untyped-decorator,valid-type"
"""Drawing a split with probability in proportion to the product of its pieces' weights.

Forward filtering sums the weights of all splits that reach each position. Backward sampling then
draws the last piece before a position in proportion to its share of that sum. Those draws do not
depend on each other, so each is made while its sum grows, and the way back only reads them.
"""

from collections.abc import Mapping, Sequence

import cython
from cython.cimports.libc.math import frexp, ldexp
from cython.cimports.libc.stdint import int32_t, uint64_t
from cython.cimports.libcpp.algorithm import reverse
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._segmenter import Segmenter
from cython.cimports.tokwb.kernel._trie import Node, Trie
from cython.cimports.tokwb.kernel.primitives import Size, Text, character_at
from cython.cimports.tokwb.kernel.randomness import next_uniform

AS_BYTES = cython.declare(cython.const[int32_t], -1)
NEGLIGIBLE = cython.declare(cython.const[cython.double], -200)  # as a power of two

# `fraction * 2**power`. Unlike a plain number it cannot underflow, and unlike a logarithm it needs
# only the operations that every platform rounds alike.
Weight = cython.struct(fraction=cython.double, power=cython.double)
# The summed weight of the splits up to one byte position, and the last step drawn for them.
Arrival = cython.struct(total=Weight, start=int32_t, piece=int32_t)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def in_units_of(weight: Weight, power: cython.double) -> cython.double:
    """`power` is no less than the weight's own."""
    shift: cython.double = weight.power - power
    return 0 if shift < NEGLIGIBLE else ldexp(weight.fraction, cython.cast(cython.int, shift))


@cython.final
@cython.cclass
class UnigramSampler(Segmenter):
    trie: Trie
    weights: vector[Weight]  # by id + 1; before them, that of a character without a piece
    byte_ids: vector[int32_t]
    arrivals: vector[Arrival]
    state = cython.declare(uint64_t, visibility="readonly")

    def __init__(
        self,
        piece_ids: Mapping[bytes, int],
        weights: Sequence[tuple[float, float]],
        byte_ids: Sequence[int],
        state: int,
    ) -> None:
        self.trie, self.byte_ids, self.state = Trie(piece_ids), byte_ids, state
        for fraction, power in weights:
            self.weights.push_back(Weight(fraction, power))

    def free_scratch(self) -> None:
        super().free_scratch()
        self.arrivals.clear()
        self.arrivals.shrink_to_fit()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        self.arrivals.assign(size + 1, Arrival(Weight(0, 0), 0, AS_BYTES))
        self.arrivals[0].total = Weight(1, 0)
        start: int32_t = 0
        while start < size:
            next_start: int32_t = start + character_at(word + start).size
            self.step_from(word, start, next_start, size)
            start = next_start
        self.ids.clear()
        while start > 0:
            start = self.step_back(word, start)
        reverse(self.ids.begin(), self.ids.end())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def step_from(self, word: Text, start: int32_t, next_start: int32_t, size: Size) -> cython.void:
        """The total at `start` is final. Offer it, times each piece that starts there."""
        total: cython.pointer[Weight] = cython.address(self.arrivals[start].total)
        shift: cython.int = 0
        total.fraction = frexp(total.fraction, cython.address(shift))
        total.power += shift
        nodes: cython.pointer[Node] = self.trie.nodes.data()
        has_piece: cython.bint = False
        node: int32_t = 0
        at: int32_t = start
        while at < size and nodes[nodes[node].children + word[at]].parent == node:
            node = nodes[node].children + word[at]
            at += 1
            if nodes[node].piece >= 0:
                self.offer(start, at, nodes[node].piece)
                has_piece = has_piece or at == next_start
        if not has_piece:
            self.offer(start, next_start, AS_BYTES)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def offer(self, start: int32_t, end: int32_t, piece: int32_t) -> cython.void:
        """Afterwards each step offered to `end` is the one held in proportion to its weight."""
        before: Weight = self.arrivals[start].total
        step: Weight = self.weights[piece + 1]
        offered: Weight = Weight(before.fraction * step.fraction, before.power + step.power)
        arrival: cython.pointer[Arrival] = cython.address(self.arrivals[end])
        if arrival.total.fraction == 0:
            arrival[0] = Arrival(offered, start, piece)
            return
        power: cython.double = max(offered.power, arrival.total.power)
        share: cython.double = in_units_of(offered, power)
        arrival.total = Weight(in_units_of(arrival.total, power) + share, power)
        if next_uniform(cython.address(self.state)) * arrival.total.fraction < share:
            arrival.start, arrival.piece = start, piece

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def step_back(self, word: Text, end: int32_t) -> int32_t:
        """Write, backwards, the ids of the step drawn for `end`. Return where it starts."""
        drawn: Arrival = self.arrivals[end]
        if drawn.piece != AS_BYTES:
            self.ids.push_back(drawn.piece)
            return drawn.start
        while end > drawn.start:
            end -= 1
            self.ids.push_back(self.byte_ids[word[end]])
        return end
