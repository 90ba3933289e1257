"""Unicode's character classes as tables by code point, as the `regex` module has them."""

import sys
from array import array
from collections.abc import Mapping
from enum import IntFlag
from functools import cache


class Sets(IntFlag):
    """The sets that the named patterns use. `kernel/named_patterns.pxd` has the same numbers."""

    UPPER = 1
    LOWER = 2
    LETTER = 4
    NUMBER = 8
    WHITE = 16
    NEWLINE = 32
    SIGN = 64
    """No white space, letter or number."""
    SLASH = 128


PATTERN_SETS = {
    r"[\p{Lu}\p{Lt}]+": Sets.LETTER | Sets.UPPER,
    r"\p{Ll}+": Sets.LETTER | Sets.LOWER,
    r"[\p{Lm}\p{Lo}]+": Sets.LETTER | Sets.UPPER | Sets.LOWER,
    r"\p{M}+": Sets.SIGN | Sets.UPPER | Sets.LOWER,
    r"\p{N}+": Sets.NUMBER,
    r"\s+": Sets.WHITE,
    r"[\r\n]+": Sets.WHITE | Sets.NEWLINE,
    "/": Sets.SIGN | Sets.SLASH,
}

_ASSIGNED = (range(0xD800), range(0xE000, 0x40000), range(0xE0000, 0xE1000))
"""The rest of Unicode is unassigned or private."""

_NO_KIND, _DIGIT, _OTHER, _JAPANESE, _UNASSIGNED = range(5)  # as `_runs.py` has the first two

# The scripts of Unicode 15.1 by their ISO 15924 codes, but for those of Japanese. Later scripts
# count as one.
_SCRIPTS = """
Zyyy Adlm Aghb Ahom Arab Armi Armn Avst Bali Bamu Bass Batk Beng Bhks Bopo Brah Brai Bugi Buhd Cakm
Cans Cari Cham Cher Chrs Copt Cpmn Cprt Cyrl Deva Diak Dogr Dsrt Dupl Egyp Elba Elym Ethi Geor Glag
Gong Gonm Goth Gran Grek Gujr Guru Hang Hano Hatr Hebr Hluw Hmng Hmnp Hung Ital Java Kali Kawi Khar
Khmr Khoj Kits Knda Kthi Lana Laoo Latn Lepc Limb Lina Linb Lisu Lyci Lydi Mahj Maka Mand Mani Marc
Medf Mend Merc Mero Mlym Modi Mong Mroo Mtei Mult Mymr Nagm Nand Narb Nbat Newa Nkoo Nshu Ogam Olck
Orkh Orya Osge Osma Ougr Palm Pauc Perm Phag Phli Phlp Phnx Plrd Prti Rjng Rohg Runr Samr Sarb Saur
Sgnw Shaw Shrd Sidd Sind Sinh Sogd Sogo Sora Soyo Sund Sylo Syrc Tagb Takr Tale Talu Taml Tang Tavt
Telu Tfng Tglg Thaa Thai Tibt Tirh Tnsa Toto Ugar Vaii Vith Wara Wcho Xpeo Xsux Yezi Yiii Zanb
"""


@cache
def pattern_sets(marks_are_letters: bool = False) -> bytes:
    """The `Sets` of every code point."""
    marks = {r"\p{M}+": Sets.LETTER} if marks_are_letters else {}
    return table_of(PATTERN_SETS | marks, Sets.SIGN)


@cache
def run_kinds(by_script: bool, by_digits: bool) -> bytes:
    """For `cut_into_runs`, the kind of every code point: its script, a digit, or no kind."""
    kinds = {}
    if by_script:
        # Unassigned characters come first, as they are many, and each would try every script.
        scripts = "|".join(rf"(\p{{sc={code}}}+)" for code in _SCRIPTS.split())
        kinds[rf"\p{{sc=Zzzz}}+|{scripts}"] = _UNASSIGNED
        # sentencepiece takes kanji, kana and the mark of a long vowel for one script.
        kinds[r"[\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}\u30fc]+"] = _JAPANESE
    attached = r"\p{sc=Zinh}" if by_script else r"\p{M}\u200c\u200d"
    kinds[rf"[{attached}\p{{White_Space}}]+"] = _NO_KIND
    if by_digits:
        kinds[r"\p{N}+"] = _DIGIT
    return table_of(kinds, _OTHER)


def table_of(values: Mapping[str, int], default: int) -> bytes:
    """For every code point, the value of the last pattern that matches it.

    Where a pattern has groups, the number of the one that matched is added.
    """
    import regex

    table = bytearray([default]) * (sys.maxunicode + 1)
    for codes in _ASSIGNED:
        first, characters = codes.start, array("I", codes).tobytes().decode("utf-32")
        for pattern, value in values.items():
            for run in regex.finditer(pattern, characters):
                start, end = first + run.start(), first + run.end()
                table[start:end] = bytes([value + (run.lastindex or 0)]) * (end - start)
    return bytes(table)
