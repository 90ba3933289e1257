"""Our text rules as sentencepiece's table of replacements, and back."""

import sys
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import groupby, permutations
from typing import Any, Literal

from sentencepiece import SentencePieceNormalizer, set_min_log_level

from tokwb.formats.foreign import Limit
from tokwb.text.normalizing import normalize
from tokwb.text.rules import NORMAL_FORMS, TextRules

Form = Literal["NFC", "NFKC", "NFD", "NFKD"]

_ERRORS_ONLY = 2


def _table_name(rules: TextRules) -> str:
    return f"tokwb_{rules.normalize}" + ("_lowercase" if rules.lowercase else "")


_OUR_RULES = [
    TextRules(normalize=form, lowercase=lowercase)
    for form in NORMAL_FORMS
    for lowercase in (False, True)
]
_RULES_BY_TABLE = {_table_name(rules): rules for rules in _OUR_RULES}
_RULES_BY_TABLE["nfkc"] = TextRules(normalize="nfkc")  # built into sentencepiece


def read_normalizer(spec: Any) -> tuple[TextRules, list[str]]:
    """The nearest rules to a `NormalizerSpec`, and what they leave out."""
    obstacles = []
    rules = _RULES_BY_TABLE.get(spec.name) if spec.precompiled_charsmap else TextRules()
    if rules is None:
        obstacles.append(f"a compiled normaliser ({spec.name})")
        form = "nfkc" if "nfkc" in spec.name else "none"
        rules = TextRules(normalize=form, lowercase=spec.name.endswith("_cf"))
    if spec.remove_extra_whitespaces:
        obstacles.append("the removal of extra spaces (remove_extra_whitespaces)")
    if not spec.escape_whitespaces:
        obstacles.append("spaces that are not escaped (escape_whitespaces)")
    return replace(rules, first_space=spec.add_dummy_prefix), obstacles


def continuing_characters(table: bytes) -> set[str]:
    """The characters that stand after the first in some rule of a `precompiled_charsmap`.

    The library takes a second to list the rules. They are in darts-clone's double array: 32-bit
    units, of which the child of `base` for a byte is at `base ^ byte`, and holds that byte.
    """
    units = array("I", table[4 : 4 + int.from_bytes(table[:4], "little")])
    children: dict[int, list[tuple[bytes, int]]] = {}
    bases = [at ^ unit >> 10 << (unit >> 6 & 8) for at, unit in enumerate(units)]
    for at, unit in enumerate(units):
        if 0 < (byte := unit & 0x800000FF) < 0x100:  # the top bit marks a value
            children.setdefault(at ^ byte, []).append((bytes([byte]), bases[at]))

    def steps(base: int, start: bytes = b"") -> Iterator[tuple[str, int]]:
        for byte, child in children.get(base, ()) if len(start) < 4 else ():
            character = (start + byte).decode(errors="ignore")
            yield from [(character, child)] if character else steps(child, start + byte)

    found, seen = set(), {base for root in bases[:1] for _, base in steps(root)}
    for base in (waiting := list(seen)):
        for character, child in steps(base):
            found.add(character)
            waiting += {child} - seen
            seen.add(child)
    return found


def write_normalizer(spec: Any, rules: TextRules) -> None:
    """Fill in an empty `NormalizerSpec`."""
    if rules.normalizes:
        set_min_log_level(_ERRORS_ONLY)
        table: Any = SentencePieceNormalizer(norm_map=list(_replacements(rules)))
        spec.ParseFromString(table.serialized_normalizer_spec())
    spec.name = _table_name(rules) if rules.normalizes else "identity"
    spec.add_dummy_prefix = rules.first_space
    spec.remove_extra_whitespaces = False
    spec.escape_whitespaces = True


def _replacements(rules: TextRules) -> Iterator[tuple[str, str]]:
    """What the rules change among characters, sequences that compose, and pairs of marks."""
    assigned = map(chr, range(1, sys.maxunicode + 1))
    sources = [char for char in assigned if unicodedata.category(char) not in ("Cn", "Co", "Cs")]
    if rules.normalize != "none":
        form: Form = "NFC" if rules.normalize == "nfc" else "NFKC"
        sources = list({*sources, *_composing_sequences(sources, form), *_mark_pairs()})
    changes = ((source, normalize(source, rules)) for source in sorted(sources))
    return ((source, result) for source, result in changes if source != result)


def _composing_sequences(characters: list[str], form: Form) -> Iterator[str]:
    """Every sequence in which each character joins those before it, however they are spelled.

    Under NFKC a half-width `ｶ` and its voicing mark `ﾞ` are one `ガ`, as `カ` and U+3099 are. So
    sequences grow a character at a time: by any whose normal form starts with a mark that
    composes with the normal form's last character so far.
    """
    composed = partial(unicodedata.normalize, form)
    decomposition: Form = "NFD" if form == "NFC" else "NFKD"
    marks: dict[str, set[str]] = defaultdict(set)  # by the first part of a composed character
    spellings: dict[str, list[str]] = defaultdict(list)  # of a mark, alone or at the start
    for char in characters:
        parts = unicodedata.normalize(decomposition, char)
        spellings[parts[0]].append(char)
        if len(parts) > 1 and composed(char) == char:
            marks[parts[0]].update(parts[1:])

    @cache
    def followers(last: str) -> list[str]:
        base = unicodedata.normalize("NFD", last)[0]
        joining = [mark for mark in marks.get(base, ()) if len(composed(last + mark)) == 1]
        return [char for mark in joining for char in spellings[mark]]

    sequences = characters
    while sequences:
        sequences = [start + char for start in sequences for char in followers(composed(start)[-1])]
        yield from sequences
        # One that has begun a new character ends here, or there would be no end to them.
        sequences = [text for text in sequences if len(composed(text)) == len(composed(text[0]))]


def _mark_pairs() -> Iterator[str]:
    """Any two combining marks of one script, such as an Arabic vowel and its doubling sign."""
    marks = filter(unicodedata.combining, map(chr, range(sys.maxunicode + 1)))
    for _, neighbours in groupby(marks, lambda mark: ord(mark) // 128):
        yield from map("".join, permutations(neighbours, 2))


def normalizer_limits(rules: TextRules) -> list[Limit]:
    if rules.normalize == "none":
        return []
    statement = (
        f"sentencepiece applies {rules.normalize.upper()} by a table, which cannot sort "
        "every run of combining marks, so ids may differ where marks are in an unusual order."
    )
    return [Limit(statement, lambda mismatch: any(map(unicodedata.combining, mismatch.text)))]
