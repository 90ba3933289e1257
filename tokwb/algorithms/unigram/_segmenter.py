# mypy: disable-error-code="attr-defined,misc,untyped-decorator,valid-type"
"""Unigram encoding: the split whose pieces' log probabilities add up highest (Viterbi)."""

from collections.abc import Mapping, Sequence

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import int32_t
from cython.cimports.libcpp.algorithm import reverse
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._segmenter import IN_DOUBT, Run, Segmenter
from cython.cimports.tokwb.kernel._trie import Node, Trie
from cython.cimports.tokwb.kernel.primitives import Size, Text, character_at

from tokwb import limits

AS_BYTES = cython.declare(cython.const[int32_t], -1)
LARGEST_SUM = cython.declare(cython.const[cython.double], 100_000)
LONGEST_PIECE = cython.declare(Size, limits.MAX_PIECE_BYTES)

# The best path found so far to one byte position: its score, the next best's, and its last step.
Path = cython.struct(score=cython.double, runner_up=cython.double, start=int32_t, piece=int32_t)


@cython.final
@cython.cclass
class ScoreTable:
    """Never changes once made, so threads share it.

    With `is_single`, sums are rounded to 32 bits as sentencepiece's are, and so break ties alike.
    """

    trie: Trie
    scores: vector[cython.double]  # by id + 1; before them, what no piece at all scores
    byte_ids: vector[int32_t]
    fallback_score: cython.double
    is_single: cython.bint

    def __init__(
        self,
        piece_ids: Mapping[bytes, int],
        scores: Sequence[float],
        byte_ids: Sequence[int],
        fallback_score: float,
        is_single: bool = False,
    ) -> None:
        self.trie = Trie(piece_ids)
        self.scores = [-INFINITY, *scores]
        self.byte_ids = byte_ids
        self.is_single = is_single
        self.fallback_score = self.rounded(fallback_score)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def rounded(self, score: cython.double) -> cython.double:
        return cython.cast(cython.float, score) if self.is_single else score


@cython.final
@cython.cclass
class UnigramSegmenter(Segmenter):
    """A word's ids are `IN_DOUBT` if another split is within `doubt + doubt_per_byte * size`.

    With a negative `doubt`, none are.
    """

    table: ScoreTable
    paths: vector[Path]
    doubt: cython.double
    doubt_per_byte: cython.double

    def __init__(self, table: ScoreTable, doubt: float = -1, doubt_per_byte: float = 0) -> None:
        self.table, self.doubt, self.doubt_per_byte = table, doubt, doubt_per_byte

    def free_scratch(self) -> None:
        super().free_scratch()
        self.paths.clear()
        self.paths.shrink_to_fit()

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        self.paths.assign(size + 1, Path(-INFINITY, -INFINITY, 0, AS_BYTES))
        self.paths[0].score = 0
        start: int32_t = 0
        while start < size:
            next_start: int32_t = start + character_at(word + start).size
            if self.table.is_single and abs(self.paths[start].score) > LARGEST_SUM:
                self.count_from(start, size)
            self.step_from(word, start, next_start, size)
            start = next_start
        self.walk_back(word, size)
        if self.doubt >= 0 and self.lead(size) <= self.doubt + self.doubt_per_byte * size:
            for at in range(self.ids.size()):
                self.ids[at] |= IN_DOUBT
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def join(self, run: Run) -> cython.int:
        """Pieces need be tried only from where a token starts."""
        self.paths.assign(run.size + 1, Path(-INFINITY, -INFINITY, 0, AS_BYTES))
        self.paths[0].score = 0
        for start in run.starts[: run.count]:
            if run.text[start] & 0xC0 != 0x80:  # not a later byte of a character without a piece
                next_start: int32_t = start + character_at(run.text + start).size
                self.step_from(run.text, start, next_start, run.size)
        return self.walk_back(run.text, run.size)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def step_from(self, word: Text, start: int32_t, next_start: int32_t, size: Size) -> cython.void:
        """Extend the best path to `start`, which is final, by each piece that starts there."""
        nodes: cython.pointer[Node] = self.table.trie.nodes.data()
        scores: cython.pointer[cython.double] = self.table.scores.data() + 1
        so_far: cython.double = self.paths[start].score
        node: int32_t = 0
        for at in range(start, size):
            child: int32_t = nodes[node].children + word[at]
            if nodes[child].parent != node:
                break
            node = child
            # A node that ends no piece offers minus infinity, which is cheaper than a branch.
            self.offer(start, at + 1, nodes[node].piece, so_far + scores[nodes[node].piece])
        # If the character is a piece, that has already offered more than this.
        self.offer(start, next_start, AS_BYTES, so_far + self.table.fallback_score)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def offer(
        self, start: int32_t, end: int32_t, piece: int32_t, score: cython.double
    ) -> cython.void:
        """A tie keeps the earlier offer, and so the longer last piece, as other libraries do."""
        path: cython.pointer[Path] = cython.address(self.paths[end])
        score = self.table.rounded(score)
        better: int32_t = -cython.cast(int32_t, score > path.score)  # all ones, or zero
        path.start ^= (path.start ^ start) & better
        path.piece ^= (path.piece ^ piece) & better
        path.runner_up = max(path.runner_up, min(path.score, score))
        path.score = max(path.score, score)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def count_from(self, start: int32_t, size: Size) -> cython.void:
        """Make the score at `start` zero, as sentencepiece does before its sums grow too coarse."""
        offset: cython.double = self.paths[start].score
        for at in range(start, min(size, start + LONGEST_PIECE) + 1):
            self.paths[at].score = self.table.rounded(self.paths[at].score - offset)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1)
    def walk_back(self, word: Text, end: int32_t) -> cython.int:
        self.ids.clear()
        while end > 0:
            path: Path = self.paths[end]
            if path.piece == AS_BYTES:
                for byte in range(end - 1, path.start - 1, -1):
                    self.ids.push_back(self.table.byte_ids[word[byte]])
            else:
                self.ids.push_back(path.piece)
            end = path.start
        reverse(self.ids.begin(), self.ids.end())
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def lead(self, end: int32_t) -> cython.double:
        """The best split's lead over the next. That one is a runner-up where they last meet."""
        least: cython.double = INFINITY
        while end > 0:
            least = min(least, self.paths[end].score - self.paths[end].runner_up)
            end = self.paths[end].start
        return least
