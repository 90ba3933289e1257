"""The word rule of byte-level models: a regular expression."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from tokwb.errors import TokwbError
from tokwb.limits import MAX_PATTERN_REPEATS, PATTERN_SECONDS, PATTERN_SECONDS_PER_CHARACTER

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_CL100K = (
    _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_QWEN35 = (
    _CONTRACTION + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"

NAMED_PATTERNS = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": _CL100K,
    "o200k": (
        rf"[^\r\n\p{{L}}\p{{N}}]?{_UPPER}*{_LOWER}+{_CONTRACTION}?"
        rf"|[^\r\n\p{{L}}\p{{N}}]?{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "llama3": _CL100K,
    "qwen": _CL100K.replace(r"\p{N}{1,3}", r"\p{N}"),
    "qwen3.5": _QWEN35,
}
"""Each is spelled as its owner's tokenizer.json spells it, and matches every character."""

DEFAULT_PATTERN = "qwen3.5"
"""It keeps combining marks with their letters, as Hindi and Thai need, and llama.cpp has it."""

_NUMBER_CHOICE = re.compile(r"\|(?: \?)?\\p\{N\}(?:(?P<any>\+)|\{1,(?P<most>[1-9]\d{0,3})\})?\|")
"""How a named pattern matches a number: any digits, so many at most, or else one."""

Splitter = Callable[[str], list[str]]


def given_pattern(typed: str) -> str:
    """The pattern of a name, or else what was typed.

    A mistyped name is refused, since it would be a valid expression that matches nothing.
    """
    if typed not in NAMED_PATTERNS and re.fullmatch(r"[A-Za-z][\w.-]+", str(typed)):
        raise TokwbError(
            f"no pattern is named {typed!r}; give one of {', '.join(NAMED_PATTERNS)}, "
            "or a regular expression"
        )
    return NAMED_PATTERNS.get(typed, typed)


def named_pattern(pattern: str) -> str | None:
    """The first name of a pattern, if it has one. `with_digit_groups` does not change the name."""
    number = _NUMBER_CHOICE.search(pattern)
    if number and pattern == with_digit_groups(_QWEN35, int(number["most"] or 1)):
        return "qwen3.5"
    return next((name for name, known in NAMED_PATTERNS.items() if known == pattern), None)


def digit_limit(pattern: str, digits: int = 0) -> int:
    """The most digits in a word, by a named pattern or by `digits`; 0 if neither sets a limit."""
    number = _NUMBER_CHOICE.search(pattern) if named_pattern(pattern) else None
    own = int(number["most"] or 1) if number and not number["any"] else 0
    return min(own, digits) if own and digits else own or digits


def has_scanner(pattern: str, digits: int) -> bool:
    """Whether the pattern is a named one, which cuts no group of `digits` further."""
    return named_pattern(pattern) is not None and digit_limit(pattern, digits) >= digits


def with_digit_groups(pattern: str, digits: int) -> str:
    """Let Qwen 3.5's pattern match up to `digits` digits, not one. Other patterns stay."""
    return _matching_groups(pattern, digits) if pattern == _QWEN35 and digits > 1 else pattern


def _matching_groups(pattern: str, digits: int) -> str:
    return _NUMBER_CHOICE.sub(lambda _: f"|{digit_groups(digits)}|", pattern)


def digit_groups(digits: int) -> str:
    """The pattern that cuts numbers out before a model's own pattern runs."""
    return rf"\p{{N}}{{1,{digits}}}"


def as_one_pattern(pattern: str, digits: int) -> str | None:
    """One pattern that cuts as `digit_groups` and then `pattern` do, if one is known.

    A group has no space before it, and white space before a group stays whole, as it would at the
    end of a text.
    """
    if not digits:
        return pattern
    if not has_scanner(pattern, digits):
        return None
    return _matching_groups(pattern, digits).replace(r"\s+(?!\S)", r"\s+(?![^\s\p{N}])")


@lru_cache(maxsize=16)
def pattern_splitter(pattern: str, digits: int = 0) -> Splitter:
    """A function from text to words. Text between matches is a word too, so none is lost."""
    if not digits:
        return _splitter(pattern)
    split_at_numbers, split = _splitter(digit_groups(digits)), _splitter(pattern)
    return lambda text: [word for stretch in split_at_numbers(text) for word in split(stretch)]


def is_unmatched(pattern: str, word: str) -> bool:
    """Whether a word that `pattern` gave lay between its matches."""
    import regex

    try:
        return not any(match[0] for match in regex.finditer(pattern, word, timeout=PATTERN_SECONDS))
    except TimeoutError:
        return False


def _splitter(pattern: str) -> Splitter:
    import regex

    _check_repeats(pattern)
    try:
        compiled = regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, ValueError) as error:
        raise TokwbError(f"the pattern {pattern!r} is not a regular expression: {error}") from None
    if named_pattern(pattern):
        return compiled.findall

    def split(text: str) -> list[str]:
        seconds = PATTERN_SECONDS + PATTERN_SECONDS_PER_CHARACTER * len(text)
        try:
            spans = [match.span() for match in compiled.finditer(text, timeout=seconds)]
        except (TimeoutError, MemoryError):
            raise TokwbError(
                f"the pattern {pattern!r} backtracks too much on the text that starts "
                f"{text[:40]!r}; rewrite it so that no two repeats can match the same characters"
            ) from None
        cuts = sorted({0, len(text)}.union(*spans))
        return [text[start:end] for start, end in pairwise(cuts)]

    return split


def _check_repeats(pattern: str) -> None:
    """Refuse huge counted repeats: `regex` compiles `a{1000}` as 1,000 copies, with no timeout.

    Only a repeated group can multiply another repeat, so those are taken to be all nested.
    """
    repeats = re.findall(r"(\)\s*)?\{0*([1-9]\d{0,9})[\d,]*\}", pattern)
    nested = math.prod(int(least) for group, least in repeats if group)
    plain = sum(int(least) for group, least in repeats if not group)
    if nested * max(1, plain) > MAX_PATTERN_REPEATS:
        raise TokwbError(
            f"the counted repeats in the pattern {pattern!r} multiply to over "
            f"{MAX_PATTERN_REPEATS:,}; use smaller counts, or + in their place"
        )
