"""Another library's tokenizer, as the steps that `kernel/_pipeline.py` runs."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from tokwb.kernel._pipeline import Pipeline, TokenFinder
from tokwb.kernel._word_encoder import Stage
from tokwb.tokenizer.encoders import Encoders

NO_TOKEN = -1
DECLINED = -2
"""As a token's id: a text that holds it is left to the library."""
ATTACHES, JOINS_NEXT = 1, 2
"""A character's flags: it is normalised together with the character before it, or after it."""

# Hangul's jamo, Malayalam's dot reph, and the scripts past U+FFFF up to the mathematical letters.
_JOINING_LETTERS = re.compile(
    "[\u1100-\u11ff\ua960-\ua97f\ud7b0-\ud7ff\u0d4e\U00010000-\U0001cfff]"
)
_ATTACHING_SIGNS = "\ufffd\U0001f3fb\U0001f3fc\U0001f3fd\U0001f3fe\U0001f3ff"  # mostly skin tones
_VIRAMA = 9
_KEPT_CLUSTERS = 2**14


class UnsupportedError(Exception):
    """Our kernels cannot run a tokenizer exactly, so its library must."""


def require(condition: object) -> None:
    if not condition:
        raise UnsupportedError


class Spacing(NamedTuple):
    """What is done to the spaces of a stretch of text, in this order. An empty one stays empty."""

    collapse: bool = False
    strip_left: bool = False
    strip_right: bool = False
    prefix: bool = False
    prefix_if_lacking: bool = False
    prefix_only_first: bool = False
    """Whether `prefix_if_lacking` is only for the start of the whole text."""


@dataclass(frozen=True, kw_only=True)
class Steps:
    normalize: Callable[[str], str | None]
    """Gives a cluster of characters as the model's pieces spell it, or None to decline it."""
    flags_of: Callable[[str], int]
    after_normalizer: Spacing
    before_words: Spacing = Spacing()  # noqa: RUF009
    new_words: Callable[[], Stage]
    fused_id: int = NO_TOKEN
    """The unknown token, if a run of it becomes one."""
    id_count: int

    @cached_property
    def replacement_of(self) -> Callable[[str], tuple[bytes | None, int]]:
        """Each thread asks this, and holds up the others meanwhile."""
        return lru_cache(_KEPT_CLUSTERS)(self._replacement_of)

    def _replacement_of(self, cluster: str) -> tuple[bytes | None, int]:
        normalized = self.normalize(cluster)
        return None if normalized is None else normalized.encode(), self.flags_of(cluster[0])

    def encoders(
        self,
        raw_tokens: Mapping[bytes, int],
        normalized_tokens: Mapping[bytes, int],
        by_library: Callable[[str], list[int]],
    ) -> Encoders:
        """The tokens are cut out of a text, before it is normalised and after."""
        finders = TokenFinder(raw_tokens), TokenFinder(normalized_tokens)
        return Encoders(partial(Pipeline, self, finders, by_library), self.id_count)


def unicode_flags(character: str) -> int:
    """Flags under which no cluster's edge lies inside a grapheme, or matters to a normal form.

    They err towards longer clusters, which only costs time. So a character that another library may
    know and Python does not joins on both sides.
    """
    if "\u4e00" <= character <= "\u9fff" or "\uac00" <= character <= "\ud7a3":  # CJK, and Hangul
        return 0
    flags = 0
    for form in (character, unicodedata.normalize("NFKD", character)[0]):
        category = unicodedata.category(form)
        if category in ("Cn", "Cf") or (category[0] == "L" and _JOINING_LETTERS.match(form)):
            flags |= ATTACHES | JOINS_NEXT
        # A normalizer may drop a control character, and the marks around it then meet.
        if (category[0] in "MC" and form not in "\t\n\r") or form in _ATTACHING_SIGNS:
            flags |= ATTACHES
        if form == "\r" or unicodedata.combining(form) == _VIRAMA:
            flags |= JOINS_NEXT
    return flags
