"""The second pass of `--words scripts` and `--digits`: which characters make up one run."""

import sys
from array import array
from functools import cache

import regex

from tokwb.text._runs import cut_into_runs
from tokwb.text.counts import Words
from tokwb.text.rules import TextRules

_NO_KIND, _DIGIT, _OTHER = range(3)  # as the kernel has the first two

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
_JAPANESE = r"\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}\u30fc"
"""sentencepiece takes kanji, kana and the mark of a long vowel for one script."""


def cut_further(words: Words, rules: TextRules) -> Words:
    """Make the cuts of `rules` that its first pass over the text leaves out."""
    by_script = rules.word_rule == "scripts"
    digits_are_cut = bool(rules.pattern) or (rules.word_rule == "classes" and rules.split_digits)
    by_digits = rules.digits > 0 and not digits_are_cut
    if not (words.text and (by_script or by_digits)):
        return words
    return Words(*cut_into_runs(*words, _kinds(by_script, by_digits), rules.digits))


@cache
def _kinds(by_script: bool, by_digits: bool) -> bytes:
    """The kind of every code point."""
    table = bytearray([_OTHER]) * (sys.maxunicode + 1)
    if by_script:
        # Unassigned characters come first, as they are many, and each would try every script.
        scripts = [rf"\p{{sc={code}}}" for code in ("Zzzz", *_SCRIPTS.split())]
        _mark(table, dict(enumerate(scripts, _OTHER + 2)))
        _mark(table, {_OTHER + 1: _JAPANESE})
    attached = r"\p{sc=Zinh}" if by_script else r"\p{M}\u200c\u200d"
    _mark(table, {_NO_KIND: attached + r"\p{White_Space}"})
    if by_digits:
        _mark(table, {_DIGIT: r"\p{N}"})
    return bytes(table)


def _mark(table: bytearray, sets: dict[int, str]) -> None:
    """Write each kind into `table` for the characters of its set. The sets must not overlap."""
    kinds, any_run = list(sets), "|".join(f"([{members}]+)" for members in sets.values())
    # The other planes are unassigned or private.
    for planes in (range(0x40000), range(0xE0000, 0xE1000)):
        characters = array("I", planes).tobytes().decode("utf-32", "surrogatepass")
        for run in regex.finditer(any_run, characters):
            start, end = planes[0] + run.start(), planes[0] + run.end()
            table[start:end] = bytes([kinds[(run.lastindex or 0) - 1]]) * (end - start)
