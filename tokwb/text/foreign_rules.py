"""Rules for counting the words that another library's pipeline cuts."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tokwb.errors import TokwbError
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

    def check_refines(self, counted_by: TextRules, source: str) -> None:
        if self.imported_rules is None:
            raise TokwbError(
                f"the words of {source} were cut by tokwb's rules, and this tokenizer has its own; "
                "give the text itself"
            )
        self.imported_rules.check_refines(counted_by, source)
