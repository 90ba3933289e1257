"""Hold another library's regular expressions to the cuts that ours make.

The engines differ: `{1,3}+` is possessive in one and a repeat of a repeat in another, `&&` joins
sets in one only, and `^` may or may not match at each line. Ids hide that unless the vocabulary has
a piece across the cut, so the cuts themselves are compared.
"""

from collections.abc import Callable
from itertools import product
from types import ModuleType

from tokwb.errors import TokwbError
from tokwb.interchange.agreement import AWKWARD_TEXTS, shorten
from tokwb.reference.libraries import library_errors
from tokwb.text.patterns import named_pattern, pattern_splitter

# One or more of each general category and of the large scripts, all old enough for every table.
_SAMPLES = (
    "asAZǅʰא中あアก한яΩßſ\u0301\u093e\u20dd1٢Ⅷ²_‿-()«»!'./&+$^©Ⓐ😀"
    " \t\n\r\x0b\x1c\x85\u00a0\u2028\u3000\u200d\u00ad\0"
)


def check_cuts_in_tokenizers(pattern: str) -> None:
    if not pattern or named_pattern(pattern):
        return
    from tokenizers import Regex, pre_tokenizers

    with library_errors(f"tokenizers cannot run the pattern {pattern!r}", may_panic=True):
        split = pre_tokenizers.Split(Regex(pattern), "isolated").pre_tokenize_str
        _compare(pattern, "tokenizers", lambda text: [word for word, _ in split(text)])


def check_cuts_in_tiktoken(pattern: str, tiktoken: ModuleType) -> None:
    """tiktoken shows no cuts. But if each of our words is a piece, its tokens are its words."""
    if named_pattern(pattern):
        return
    ours = pattern_splitter(pattern)
    pieces = [bytes([value]) for value in range(256)]
    pieces += [word.encode() for text in _probes(pattern) for word in ours(text)]
    ranks = {piece: rank for rank, piece in enumerate(dict.fromkeys(pieces))}
    with library_errors(f"tiktoken cannot run the pattern {pattern!r}", may_panic=True):
        library = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        for text in _probes(pattern):
            tokens = library.decode_tokens_bytes(library.encode_ordinary(text))
            if (theirs := [token.decode(errors="replace") for token in tokens]) != ours(text):
                raise _refusal(pattern, "tiktoken", text, theirs)


def _compare(pattern: str, library: str, theirs: Callable[[str], list[str]]) -> None:
    ours = pattern_splitter(pattern)
    for text in _probes(pattern):
        if ours(text) != theirs(text):
            text = shorten(text, lambda part: ours(part) != theirs(part))
            raise _refusal(pattern, library, text, theirs(text))


def _refusal(pattern: str, library: str, text: str, theirs: list[str]) -> TokwbError:
    return TokwbError(
        f"{library} reads the pattern {pattern!r} in another way: it cuts {text!r:.80} into "
        f"{theirs!s:.120}, and tokwb into {pattern_splitter(pattern)(text)!s:.120}. Use a named "
        "pattern, or one that covers all text and has no possessive count, set operation or anchor"
    )


def _probes(pattern: str) -> list[str]:
    """Each character in a run, beside each other one, and at the start and end of a line."""
    characters = list(dict.fromkeys(_SAMPLES + pattern))[:128]
    runs = [f"{char * 13}\n{char * 2} {char * 2}\n" for char in characters]
    pairs = [a + b + b + a + a for a, b in product(characters, repeat=2)]
    return [*runs, *pairs, *AWKWARD_TEXTS]
