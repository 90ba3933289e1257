"""Words as they stand in running text: after another word and a space.

A word by itself would mislead. Some tokenizers put a space before a text and some do not, and to
GPT-2 `cycles` and ` cycles` are different things.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from tokwb.analysis.running_text import Flags, Integers, Placer, RunningText
from tokwb.evaluation.texts import integers, sum_rows
from tokwb.tokenizer.protocol import Tokenizer

_WORD_BEFORE = "x"


def _in_context(words: Iterable[str]) -> list[str]:
    return [f"{_WORD_BEFORE} {word}" for word in words]


def tokens_in_words(tokenizer: Tokenizer, words: list[str], threads: int) -> Integers:
    """How many tokens each word takes, with the space before it."""
    _, offsets = tokenizer.encode_flat(_in_context(words), threads=threads)
    lengths: Integers = np.diff(offsets) - len(tokenizer.encode(_WORD_BEFORE))
    return lengths.clip(0)


class RunningWords:
    """Words laid end to end. A way to cut them is a flag on each character that a cut follows."""

    def __init__(self, words: Iterable[str]) -> None:
        self._text = RunningText(_in_context(words))

    def flag(self, cuts: Iterable[Sequence[int]]) -> Flags:
        """From each word's cuts, counted in characters: `fur ious ly` has 3 and 7."""
        spaces = (self._text.starts + len(_WORD_BEFORE) + 1).tolist()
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
