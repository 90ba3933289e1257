# mypy: disable-error-code="attr-defined,untyped-decorator"
"""The pieces as a double-array trie (Aoe 1989): one addition and one comparison for each byte.

Each node's children are fitted into free slots of one shared array. Built depth first, the rest of
a word lies in the same few cache lines, which is what makes it quicker than a hash table of edges.
"""

from collections.abc import Mapping

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._trie import Branch, Node
from cython.cimports.tokwb.kernel.primitives import Text

BYTE_VALUES = cython.declare(cython.const[int32_t], 256)
SEARCH_WINDOW = cython.declare(cython.const[int32_t], 1024)  # older gaps are given up on


@cython.final
@cython.cclass
class Trie:
    """Never changes once made. `children + byte` is inside `nodes` for every node and byte."""

    def __init__(self, piece_ids: Mapping[bytes, int]) -> None:
        pieces: list[bytes] = sorted(piece_ids, key=bytes.hex)  # strings sort twice as fast
        self.nodes.reserve(4 * len(pieces) + 2 * BYTE_VALUES)
        self.nodes.resize(2 * BYTE_VALUES, Node(0, -1, -1))
        self.first_free = BYTE_VALUES  # so that `children` is never negative
        waiting = cython.declare(vector[Branch])
        labels = cython.declare(vector[uint8_t])
        waiting.push_back(Branch(0, 0, 0, len(pieces)))
        while not waiting.empty():
            branch: Branch = waiting.back()
            waiting.pop_back()
            labels.clear()
            first_child: cython.size_t = waiting.size()
            for at in range(branch.first, branch.last):
                piece: bytes = pieces[at]
                text: Text = piece
                if len(piece) == branch.depth:
                    self.nodes[branch.node].piece = piece_ids[piece]
                elif labels.empty() or labels.back() != text[branch.depth]:
                    labels.push_back(text[branch.depth])
                    waiting.push_back(Branch(text[branch.depth], branch.depth + 1, at, at + 1))
                else:
                    waiting[waiting.size() - 1].last = at + 1
            children: int32_t = 0 if labels.empty() else self.place(labels.data(), labels.size())
            self.nodes[branch.node].children = children
            for child in range(first_child, waiting.size()):
                waiting[child].node += children
                self.nodes[waiting[child].node].parent = branch.node

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def place(self, labels: Text, count: cython.size_t) -> int32_t:
        """The lowest offset at which every label finds a free slot."""
        size: int32_t = self.nodes.size()
        self.first_free = max(self.first_free, size - SEARCH_WINDOW)
        while self.nodes[self.first_free].parent >= 0:
            self.first_free += 1
        offset: int32_t = self.first_free - labels[0]
        fitted: cython.size_t = 0
        while fitted < count:
            if offset + labels[fitted] < size and self.nodes[offset + labels[fitted]].parent >= 0:
                offset, fitted = offset + 1, 0
            else:
                fitted += 1
        self.nodes.resize(max(size, offset + BYTE_VALUES + 1), Node(0, -1, -1))
        return offset
