from libc.stdint cimport int32_t, uint8_t
from libcpp.vector cimport vector

from tokwb.kernel.large_pages cimport LargePages
from tokwb.kernel.primitives cimport Size, Text


cdef struct Node:
    int32_t children  # the child for a byte is at `children + byte`, if its parent is this node
    int32_t parent  # -1 if the slot is free
    int32_t piece  # the id of the piece that ends here, or -1


cdef struct Branch:
    int32_t node
    int32_t depth
    int32_t first  # the sorted pieces `first` to `last` pass through the node
    int32_t last


cdef struct Match:
    int32_t piece  # -1 if none fits
    Size end


cdef class Trie:
    cdef vector[Node, LargePages[Node]] nodes  # the root is node 0
    cdef int32_t first_free

    cdef int32_t place(self, const uint8_t* labels, size_t count) except -1


cdef inline Match longest_match(const Node* nodes, Text text, Size start, Size end) noexcept nogil:
    """The longest piece that starts at `start`, and ends by `end`."""
    cdef Match longest = Match(-1, start)
    cdef int32_t child, node = 0
    cdef Size at
    for at in range(start, end):
        child = nodes[node].children + text[at]
        if nodes[child].parent != node:
            break
        node = child
        if nodes[node].piece != -1:
            longest = Match(nodes[node].piece, at + 1)
    return longest
