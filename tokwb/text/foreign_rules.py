"""Rules for counting the words that another library's pipeline cuts."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from tokwb.errors import TokwbError
from tokwb.text.normalizing import normalize
from tokwb.text.rules import TextRules


@dataclass(frozen=True, kw_only=True)
class ForeignRules(TextRules):
    """They serve for one count, and are never stored."""

    split: Callable[[str], list[str]] | None = None
    """Cuts a chunk of text into words. Without it, the inherited rules cut the same words."""
    chunks_end_at_spaces: bool = False
    """Whether `split` may be given the text between spaces, in place of whole documents."""
    added_tokens: re.Pattern[bytes] | None = None
    """What the library takes out of a text before it cuts words."""
    imported_rules: TextRules | None = None
    """Our rules for the same model, if it has such. Only counts made by those can be used."""

    def taking_out(self, tokens: Iterable[str]) -> Self:
        """The same rules, under which each of `tokens` ends a document and is not counted."""
        spellings = sorted((normalize(token, self).encode() for token in tokens), key=len)
        any_token = b"|".join(map(re.escape, reversed(spellings)))  # the longest match wins
        return replace(self, added_tokens=re.compile(any_token) if any_token else None)

    def check_refines(self, counted_by: TextRules, source: str) -> None:
        if self.imported_rules is None:
            raise TokwbError(
                f"the words of {source} were cut by tokwb's rules, and this tokenizer has its own; "
                "give the text itself"
            )
        self.imported_rules.check_refines(counted_by, source)
