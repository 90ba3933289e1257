# mypy: disable-error-code="attr-defined,untyped-decorator,valid-type"
"""What the encoder asks of an algorithm."""

import cython
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.libcpp.vector import vector
from cython.cimports.tokwb.kernel._segmenter import Run, Splits
from cython.cimports.tokwb.kernel.primitives import Size, Text, Word

from tokwb.limits import KEPT_WORD_BYTES


@cython.cclass
class Segmenter:
    """Splits one word at a time. It holds scratch space, so one thread uses it at a time."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment(self, word: Text, size: Size) -> cython.int:
        """Leave in `self.ids` the ids of `word`, which is valid UTF-8 and not empty."""
        with cython.gil:
            self.ids = self.segment_word(word[:size])
        return 0

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def segment_all(
        self, words: cython.pointer[cython.const[Word]], count: Size, splits: cython.pointer[Splits]
    ) -> cython.int:
        """Append the ids of each word. Called only if `takes_batches`, with words as they stand."""

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def join(self, run: Run) -> cython.int:
        """`segment`, where it is known that no token of the run will be cut. That may save work."""
        return self.segment(run.text, run.size)

    def segment_word(self, word: bytes) -> list[int]:
        """The ids of `word`. A plain Python segmenter overrides this, not `segment`."""
        raise NotImplementedError

    def free_scratch(self) -> None:
        """Give back the memory that a long word took."""
        self.ids.clear()
        self.ids.shrink_to_fit()

    def segment_each(self, text: bytes, ends: cython.const[uint32_t][::1]) -> tuple[bytes, bytes]:
        """Split words that lie end to end, each whole and afresh: no cache, and no further cuts.

        Gives the ids as 32-bit numbers, and where those of each word end as 64-bit numbers.
        """
        ids = cython.declare(vector[int32_t])
        id_ends = cython.declare(vector[int64_t])
        words: Text = text
        start: Size = 0
        for word in range(ends.shape[0]):
            PyErr_CheckSignals()
            if ends[word] > start:
                with cython.nogil:
                    self.segment(words + start, ends[word] - start)
                ids.insert(ids.end(), self.ids.begin(), self.ids.end())
            id_ends.push_back(ids.size())
            start = ends[word]
        if start > KEPT_WORD_BYTES:
            self.free_scratch()
        return (
            cython.cast(cython.p_char, ids.data())[: 4 * ids.size()],
            cython.cast(cython.p_char, id_ends.data())[: 8 * id_ends.size()],
        )
