"""Where pieces may end, for pipelines that hand their model a whole text as one word.

Nothing but the vocabulary keeps such a model's tokens inside words, so new pieces must keep to the
limits that the old ones were trained under. These are sentencepiece's.
"""

from collections.abc import Collection
from typing import Any, NamedTuple, Self

import regex

_JAPANESE = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_SCRIPTS = (
    r"\p{Latin}",
    _JAPANESE,
    rf"[^\p{{Common}}\p{{Latin}}{_JAPANESE}]",  # other scripts seldom meet without a space
    r"\p{Common}--ー",
)
_MOST_STRAYS = 0.001
"""The share of pieces that may cross scripts all the same: Unicode's tables change."""


class PieceLimits(NamedTuple):
    """Each field is the setting of that name in sentencepiece's trainer."""

    split_by_unicode_script: bool = True
    split_by_number: bool = True
    split_digits: bool = False
    allow_whitespace_only_pieces: bool = True
    treat_whitespace_as_suffix: bool = False

    @classmethod
    def shown_by(cls, pieces: Collection[str]) -> Self:
        """The limits that these pieces keep to, where no file states them."""
        by_script = cls().words_pattern()
        strays = sum(len(by_script.findall(piece)) > 1 for piece in pieces)
        return cls(
            split_by_unicode_script=strays <= _MOST_STRAYS * len(pieces),
            split_digits=not any(len(p) > 1 and regex.search("[0-9]", p) for p in pieces),
        )

    def words_pattern(self) -> Any:
        """A compiled pattern whose matches are the words of a normalised text."""
        joiners = r"\p{Inherited}" + ("" if self.split_by_number else r"\d")
        apart = r"\s" + (r"\d" if self.split_digits else "")
        scripts = _SCRIPTS if self.split_by_unicode_script else [r"\S"]
        run = "|".join(rf"[[[{script}]{joiners}]--[{apart}]]+" for script in scripts)
        word = f"(?:{run}) ?" if self.treat_whitespace_as_suffix else f" ?(?:{run})"
        # A run of white space leaves its last space to the word that follows.
        spaces = r"|\s+(?= \S)|\s+" if self.allow_whitespace_only_pieces else ""
        return regex.compile(rf"(?sV1){word}{spaces}|.")
