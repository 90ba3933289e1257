"""Words as they stand in running text: after another word and a space.

A word by itself would mislead. Some tokenizers put a space before a text and some do not, and to
GPT-2 `cycles` and ` cycles` are different things.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from tokwb.analysis.running_text import (
    WORD_BEFORE,
    Flags,
    Integers,
    Placer,
    RunningText,
    in_context,
)
from tokwb.evaluation.texts import integers, sum_rows
from tokwb.tokenizer.protocol import Tokenizer


class RunningWords:
    """Words laid end to end. A way to cut them is a flag on each character that a cut follows."""

    def __init__(self, words: Iterable[str]) -> None:
        self._text = RunningText(in_context(words))

    def flag(self, cuts: Iterable[Sequence[int]]) -> Flags:
        """From each word's cuts, counted in characters: `fur ious ly` has 3 and 7."""
        spaces = (self._text.starts + len(WORD_BEFORE) + 1).tolist()
        rows = zip(spaces, cuts, strict=True)
        return self._flags(integers(space + cut for space, row in rows for cut in row))

    def cut_by(self, tokenizer: Tokenizer, threads: int) -> Flags:
        """Where tokens end inside words. No cut follows a lone `_` or lies within a character."""
        places = Placer(tokenizer, threads).place(self._text).places
        return self._flags(places) & self._text.inside_words()

    def count(self, cuts: Flags) -> Integers:
        """The cuts in each word."""
        return sum_rows(cuts, np.append(self._text.starts, len(cuts))).astype(np.int64)

    def _flags(self, places: Integers) -> Flags:
        flags = np.zeros(len(self._text.text), np.bool_)
        flags[places] = True
        return flags
