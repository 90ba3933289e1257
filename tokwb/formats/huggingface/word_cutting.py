r"""From the pre-tokenizer of a byte-level tokenizer.json to a scanner that cuts the same words.

Which characters are in a set such as `\p{L}` is asked of the library, as they appear. So the words
are the library's whatever its version of Unicode, and no table is filled before it is needed.
"""

import mmap
import re
import sys
import unicodedata
from array import array
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, reduce

from tokenizers import Regex
from tokenizers.normalizers import Replace
from tokenizers.pre_tokenizers import Digits, Punctuation

from tokwb.formats.gguf.pre_tokenizers import BY_NAME
from tokwb.formats.huggingface.document import spell_bytes
from tokwb.formats.json_files import Document
from tokwb.kernel._matcher import Chain, Matcher
from tokwb.kernel._scanner import PatternScanner, Scanner
from tokwb.text.character_sets import PATTERN_SETS, Sets
from tokwb.text.patterns import NAMED_PATTERNS, digit_limit, has_scanner, named_pattern

_CODE_POINTS = sys.maxunicode + 1
_BLOCK = 128
"""So many code points are learned at once."""

# Digits and Punctuation have sets of their own, which are not quite those of any pattern.
_NUMERIC, _PUNCTUATION = r"\p{Digits step}", r"\p{Punctuation step}"
_OWN_SETS = {_NUMERIC: Digits(individual_digits=True), _PUNCTUATION: Punctuation("isolated")}
_NUMBERS = re.compile(r"(\\p\{(?:N|Digits step)\})(?:\{1,([1-9])\})?")

_CUT_BY_PAIRS = {
    r"\s?\p{L}+",
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
    r"| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    re.sub(r"\(\?i:.*?\)\?|\{1,3\}", "", NAMED_PATTERNS["o200k"]),
    *(BY_NAME[name].patterns[-1] for name in ("deepseek-v3", "tekken", "gpt-4o")),
}
"""The main patterns of DeepSeek Coder, DeepSeek V3 and Tekken, and llama.cpp's versions.

In these, as in the named ones, four ASCII characters show whether a pair is a sure cut. That does
not hold for every pattern, so test_word_cutting.py must have each one that is listed.
"""


class WordCutter:
    """A scanner must be given no character beyond ASCII before `learn` has been given it."""

    def __init__(self, patterns: list[str], byte_patterns: list[str]) -> None:
        """Each pattern cuts the parts that the one before it left. `byte_patterns` come last."""
        self._tables: list[_SetsByCode] = []
        self._levels: list[Scanner] = []
        while patterns:
            pattern, *patterns = patterns
            numbers = _NUMBERS.fullmatch(pattern)
            digits = int(numbers[2] or 1) if numbers else 0
            if numbers and patterns and has_scanner(patterns[0], digits):
                self._add_named(patterns.pop(0), digits, numbers[1])
            elif named_pattern(pattern):
                self._add_named(pattern)
            else:
                self._add_matcher(pattern, by_byte=False)
        for pattern in byte_patterns:
            self._add_matcher(pattern, by_byte=True)

    def new_scanner(self) -> Scanner:
        """A scanner for one thread."""
        return reduce(Chain, self._levels) if self._levels else Scanner()

    def learn(self, characters: str) -> None:
        """Threads may call this at once, and while others scan: they write the same values."""
        for character in characters:
            for table in self._tables:
                table.learn(character)

    def _add_named(self, pattern: str, digits: int = 0, numbers: str = r"\p{N}") -> None:
        """With `digits`, groups of so many of `numbers` are cut out first."""
        name = str(named_pattern(pattern))
        values = {run.removesuffix("+"): int(sets) for run, sets in PATTERN_SETS.items()}
        if name == "qwen3.5":  # as in `text/scanning.py`
            values[r"\p{M}"] = Sets.LETTER
        values[numbers] = Sets.NUMBER  # Digits knows the numbers of `\p{N}`, and newer ones
        sets = bytearray(_CODE_POINTS)
        self._tables.append(_SetsByCategory(memoryview(sets), values, default=Sets.SIGN))
        self._tables[-1].fill(0, _block(0))
        self._levels.append(PatternScanner(name, sets, digit_limit(pattern, digits), digits > 0))

    def _add_matcher(self, pattern: str, by_byte: bool) -> None:
        sets = memoryview(mmap.mmap(-1, 4 * _CODE_POINTS)).cast("I")  # unused pages cost nothing
        matcher = Matcher(sets, by_byte)
        table = _SetsByCode(sets, _compile(pattern, matcher))
        table.fill(0, spell_bytes(bytes(range(256))) if by_byte else _block(0))
        spelled = pattern.replace("\r\n", r"\r\n")
        matcher.finish(by_pairs=spelled in _CUT_BY_PAIRS and not by_byte)
        self._tables += [] if by_byte else [table]
        self._levels.append(matcher)


def word_cutter(steps: list[Document]) -> WordCutter | None:
    """For the steps of a pre-tokenizer, or None if only the library can cut as they do.

    ByteLevel's `add_prefix_space` is left to the caller.
    """
    kinds = [step["type"] for step in steps]
    if kinds.count("ByteLevel") != 1:
        return None
    respelled = kinds.index("ByteLevel") + 1  # later steps see a character for each byte
    try:
        return WordCutter(list(_patterns(steps[:respelled])), list(_patterns(steps[respelled:])))
    except ValueError:
        return None


def _patterns(steps: list[Document]) -> Iterator[str]:
    """Patterns that cut as the steps do, if matches and the stretches between them are words."""
    for step in steps:
        match step:
            case {"type": "ByteLevel"}:
                yield from [NAMED_PATTERNS["gpt2"]] if step.get("use_regex", True) else []
            case {"type": "Digits", "individual_digits": individual}:
                yield _NUMERIC if individual else _NUMERIC + "+"
            case {"type": "Punctuation", "behavior": "Contiguous"}:
                yield _PUNCTUATION + "+"
            case {"type": "Split", "pattern": {"Regex": str(pattern)}, "behavior": behavior} if (
                behavior == "Isolated"
                or (behavior == "Removed" and step.get("invert") and named_pattern(pattern))
            ):  # a named pattern leaves nothing to remove
                yield pattern
            case _:
                raise ValueError("another way of cutting")


# Asking the library about characters.


class _SetsByCode:
    """For each code point, the `values` of the sets that hold it.

    They are bits, and are joined. With a `default`, the last of them holds alone.
    """

    def __init__(self, entries: memoryview, values: Mapping[str, int], default: int = 0) -> None:
        self.entries, self.default = entries, default
        self.blocks = {0}
        self.finders = [(_member_finder(atom), value) for atom, value in values.items()]

    def learn(self, character: str) -> None:
        if (block := ord(character) // _BLOCK) not in self.blocks:
            self.fill(block * _BLOCK, _block(block))
            self.blocks.add(block)

    def fill(self, first: int, characters: str) -> None:
        found = dict.fromkeys(characters, self.default)
        for members_among, value in self.finders:
            for member in members_among(characters):
                found[member] = value if self.default else value | found[member]
        self.entries[first : first + len(found)] = array(self.entries.format, found.values())


class _SetsByCategory(_SetsByCode):
    """For the sets of the named patterns, which past ASCII go by a character's general category.

    One that has had its category since Unicode 3.2 has it in any library, so one stands for all.
    """

    @cached_property
    def by_category(self) -> dict[str, int]:
        return {}

    def learn(self, character: str) -> None:
        code, category = ord(character), unicodedata.category(character)
        is_settled = category[0] != "C" and category == unicodedata.ucd_3_2_0.category(character)
        if code < _BLOCK:
            return
        if is_settled and category in self.by_category:
            self.entries[code] = self.by_category[category]
            return
        self.fill(code, character)
        if is_settled:
            self.by_category[category] = self.entries[code]


def _member_finder(atom: str) -> Callable[[str], set[str]]:
    if step := _OWN_SETS.get(atom):  # between letters, only a member is a word by itself
        cut = step.pre_tokenize_str
        return lambda given: {word for word, _ in cut("aa".join(f"a{given}a")) if len(word) == 1}
    try:
        without_members = Replace(Regex(atom + "+"), "").normalize_str
    except Exception as error:  # the library raises nothing more exact
        raise ValueError(error) from None
    return lambda given: set() if (rest := without_members(given)) == given else {*given} - {*rest}


def _block(number: int) -> str:
    return "".join(map(chr, range(number * _BLOCK, (number + 1) * _BLOCK)))


# Compiling a pattern, in the part of Oniguruma's syntax that published tokenizers use.

_ESCAPE = r"\\(?:[pP]\{[\w ]+\}|x\{\w+\}|u[0-9a-fA-F]{4}|[sSdDwWrntfv]|\W)"
_FLAT_SET = rf"\[\^?+(?:{_ESCAPE}|[^][\\])++\]"
_ATOM = rf"{_ESCAPE}|\[\^?+(?:{_ESCAPE}|[^][\\]|{_FLAT_SET})++\]|[^][\\(){{}}|?*+^$]"
"""What matches one character."""
_COUNT = r"[?*+]\+?|\{1,[1-9]\}\+|\{(?P<least>\d\d?)(?:,(?P<most>[1-9]\d?))?\}"
_TOKEN = rf"(?P<not>\(\?!)?(?P<atom>{_ATOM})(?(not)\)|(?P<count>{_COUNT})?)|\((?:\?:)?|\)\??|\|"
_RESPELLED = {
    "$": r"(?![^\n])",
    # Case cannot be ignored letter by letter in general: "ss" would match "ß" too.
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)": "(?:'(?:[sS\u017ftTmMdD]|[rRvV][eE]|[lL][lL]))",
    "(?i:[sdmt]|ll|ve|re)": "(?:[sS\u017ftTmMdD]|[rRvV][eE]|[lL][lL])",
}
_MOST_SETS, _MOST_TOKENS = 31, 300


def _compile(pattern: str, matcher: Matcher) -> dict[str, int]:
    """Add the pattern's steps to `matcher`, the last first, and give the bit of each set."""
    bits: dict[str, int] = {}
    here = after_group = 0
    later_choices: int | None = None
    outer_groups: list[tuple[int, int | None]] = []

    def choice() -> int:
        return here if later_choices is None else matcher.add_choice(here, later_choices)

    for token in reversed(_tokens(pattern)):
        members = bits.setdefault(token["atom"], 2 << len(bits)) if token["atom"] else 0
        if token["not"]:
            here = matcher.add_not_before(members, here)
        elif token["atom"]:
            here = matcher.add_run(members, *_count(token), here)
        elif token[0] == "|":
            here, later_choices = after_group, choice()
        elif token[0] in (")", ")?"):
            outer_groups.append((after_group, later_choices))
            after_group, later_choices = here, here if token[0] == ")?" else None
        elif outer_groups:
            here = choice()
            after_group, later_choices = outer_groups.pop()
        else:
            raise ValueError("a group is not closed")
    if outer_groups:
        raise ValueError("a group is not opened")
    choice()
    return bits


def _tokens(pattern: str) -> list[re.Match[str]]:
    known = "|".join(map(re.escape, _RESPELLED))
    pattern = re.sub(f"{known}|{_ATOM}", lambda part: _RESPELLED.get(part[0], part[0]), pattern)
    tokens = list(re.finditer(_TOKEN, pattern, re.ASCII))
    is_small = len(tokens) <= _MOST_TOKENS and len({t["atom"] for t in tokens}) <= _MOST_SETS
    if not is_small or "".join(token[0] for token in tokens) != pattern:
        raise ValueError("the pattern is too large, or has other syntax")
    return tokens


def _count(token: re.Match[str]) -> tuple[int, int, bool]:
    """The least and the most characters of a run (-1: no limit), and whether it is possessive."""
    if token["least"] or not token["count"]:
        least = int(token["least"] or 1)
        if least > (most := int(token["most"] or least)):
            raise ValueError("the counts are out of order")
        return least, most, False
    sign, is_possessive = token["count"][0], len(token["count"]) > 1
    if sign == "{":  # to Oniguruma, `a{1,3}+` is `(?:a{1,3})+`
        return 1, -1, False
    return int(sign == "+"), 1 if sign == "?" else -1, is_possessive
