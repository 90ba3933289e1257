"""Where pieces may end, for pipelines that hand their model a whole text as one word.

Nothing but the vocabulary keeps such a model's tokens inside words, so new pieces must keep to the
limits that the old ones were trained under. These are sentencepiece's.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import regex

_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_SCRIPTS = (
    r"\p{Latin}",
    _JAPANESE,
    rf"[^\p{{Common}}\p{{Latin}}{_JAPANESE}]",  # other scripts seldom meet without a space
    r"\p{Common}--ー",
)
_MOST_STRAYS = 0.001
"""The share of pieces that may cross scripts or spaces by accident: Unicode's tables change."""


class PieceLimits(NamedTuple):
    """Each field is a setting of sentencepiece's trainer. The defaults are the strict ones."""

    split_by_whitespace: bool = True
    split_by_unicode_script: bool = True
    split_by_number: bool = True
    split_digits: bool = True
    allow_whitespace_only_pieces: bool = False
    treat_whitespace_as_suffix: bool = False

    def splitter(self, pieces: Collection[str]) -> Callable[[str], list[str]]:
        """A function from normalised text to words, under those limits that `pieces` keep to.

        A tokenizer.json states none, and a `.model` from another trainer states the defaults.
        """

        def crossings(pattern: str) -> int:
            return sum(map(bool, map(regex.compile(pattern).search, pieces)))

        strays = _MOST_STRAYS * len(pieces)
        kept = self._replace(
            split_by_whitespace=self.split_by_whitespace and crossings(r"\S +\S") <= strays,
            split_by_unicode_script=self.split_by_unicode_script
            and crossings(r"\p{Latin}\p{P}|\p{P}\p{Latin}") <= strays,
            split_digits=self.split_digits and not crossings(r"(?s).[0-9]|[0-9]."),
            allow_whitespace_only_pieces=self.allow_whitespace_only_pieces
            or crossings(r"\s\s") > 0,
        )
        # To sentencepiece a tab or a line end is punctuation; to other trainers, white space.
        white = " " if crossings(r"\S[\t\n\r]") else r"\s"
        return regex.compile(kept._pattern(white)).findall

    def _pattern(self, white: str) -> str:
        joiners = r"\p{Inherited}" + ("" if self.split_by_number else r"\d")
        apart = r"\d" if self.split_digits else ""
        if self.split_by_whitespace:
            apart += white
        else:
            joiners += " "
        scripts = _SCRIPTS if self.split_by_unicode_script else [r"\s\S"]
        but = f"--[{apart}]" if apart else ""
        run = "|".join(f"[[[{script}]{joiners}]{but}]+" for script in scripts)
        word = f"(?:{run}) ?" if self.treat_whitespace_as_suffix else f" ?(?:{run})"
        # A run of white space leaves its last space to the word that follows.
        spaces = r"|\s+(?= \S)|\s+" if self.allow_whitespace_only_pieces else ""
        return f"(?sV1){word}{spaces}|."
