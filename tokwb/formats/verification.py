"""Checks that a model gives the same ids elsewhere: on our kernels, or in another library.

An error shows a short text on which the ids differ.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import product, zip_longest

from tokwb.errors import TokwbError
from tokwb.formats import foreign
from tokwb.formats.foreign import EncodeMany, Limit, Mismatch
from tokwb.formats.libraries import library_errors
from tokwb.formats.table import Export
from tokwb.text.patterns import named_pattern, pattern_splitter
from tokwb.tokenizer.making import trusting_tokenizer, validate
from tokwb.tokenizer.native import NativeTokenizer
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Vocabulary, is_utf8

Batch = tuple[list[str], list[str]]
"""Texts, and where each is from."""

AWKWARD_TEXTS = (
    "",
    " ",
    "   ",
    "ox",
    " ox",
    "ox ",
    "a  b\tc\r\n",
    "\n\nif x:\n        return  y\n\t\n",
    "She didn't say it: I'LL pay $1,234.50 for 20240229 tricycles...",
    "x =  1\n\t\t23 \u00b2",
    "snake_case \\_ ## ##ing Ġa",
    "bar \u2581\u2582 chart",
    "x\u00b2 \ufb01n \u212b \uff21",
    "ｶﾞｲﾄﾞﾌﾞｯｸ ㄱㅏ",
    "e\u0301 é a\u0301\u0323",
    "a\u200cb a\u200db \ufeff\ufffd\u00ad",
    "a\x00b \x1b[31m\x1c\x7f\x85",
    "a\u00a0b\u2028c\u3000d",
    "ΟΔΟΣ İstanbul STRAẞE",
    "<unk> <s> </s> <0x41>",
    "[UNK] [CLS] <|endoftext|>",
    "東京は雨です。한국어 ภาษาไทย",
    "किताबें العربية ٢٠٢٤ Привет",
    "👩🏽\u200d🔬 𓀀𓀁 \U0010fffd",
    "a" * 101 + " " + "ab" * 300,
    " ".join("a" + " " * size for size in range(36)),
    " " * 70 + "-" * 70,
)


def to_native(tokenizer: Tokenizer) -> NativeTokenizer:
    """The same model, run by our segmenters. The refusal names the features that they lack."""
    if isinstance(tokenizer, NativeTokenizer):
        return tokenizer
    try:
        vocabulary, limits = imported(tokenizer)
        native = trusting_tokenizer(vocabulary, tokenizer.name)
        check_export(tokenizer, Export({}, native.encode_batch, limits), None)
    except TokwbError as error:
        raise TokwbError(f"cannot import {tokenizer.name}: {error}") from None
    return native


def imported(tokenizer: Tokenizer) -> tuple[Vocabulary, list[Limit]]:
    """Any model's vocabulary, for a caller that writes it and then compares the ids."""
    vocabulary, description = tokenizer.vocabulary, foreign.description_of(tokenizer)
    if description.obstacles:
        features = "; ".join(dict.fromkeys(description.obstacles))
        raise TokwbError(
            f"it has what tokwb's segmenters cannot represent exactly: {features}. "
            "Its own library still runs it with `model=`, resize and train `like=` edit it as it "
            "is, and it converts within that library's formats"
        )
    if not isinstance(tokenizer, NativeTokenizer):
        check_cuts_in_tokenizers(vocabulary.rules.pattern)
        validate(vocabulary)
    return vocabulary, [*description.limits, *foreign.rounding_limits(vocabulary)]


def check_export(
    source: Tokenizer, export: Export, threads: int | None, batches: Iterable[Batch] = ()
) -> tuple[int, int]:
    """Compare `export` with its source on awkward strings, on each piece, and on the `batches`.

    Returns how many of the built-in texts, and how many of the user's, gave the same ids.
    """
    expected = export.expected or partial(foreign.reference_ids, source, threads=threads)
    check = partial(_check_ids, expected, export.encode, export.limits)
    with_special = (f"a{token}b {token}" for token in source.special_tokens)
    pieces = filter(is_utf8, source.vocabulary.ids_of_kind(Kind.TEXT))
    checked = check([*AWKWARD_TEXTS, *with_special, *map(bytes.decode, pieces)])
    if after := export.encode_special:
        before = partial(source.encode_batch, allow_special=True, threads=threads)
        sentences = [f"{token}an {token} ran{token}, far" for token in source.special_tokens]
        checked += _check_ids(before, after, export.limits, sentences, reads_special=True)
    return checked, sum(check(texts, places) for texts, places in batches)


def _check_ids(
    ours: EncodeMany,
    theirs: EncodeMany,
    limits: Sequence[Limit],
    texts: list[str],
    places: Sequence[str] = (),
    reads_special: bool = False,
) -> int:
    """Refuse the first text whose ids differ, and else return how many gave the same ids.

    A stated limit can excuse a built-in text, but never one of the user's, which have `places`.
    """
    same = 0
    for at, (text, before, after) in enumerate(zip(texts, ours(texts), theirs(texts), strict=True)):
        if before == after:
            same += 1
            continue
        mismatch = Mismatch(text, before, after, reads_special)
        if places or not any(limit.explains(mismatch) for limit in limits):
            text = shorten(text, lambda part: ours([part]) != theirs([part]))
            short = Mismatch(text, ours([text])[0], theirs([text])[0], reads_special)
            raise _refusal(short, places[at] if places else "a built-in check", limits)
    return same


def _refusal(found: Mismatch, place: str, limits: Sequence[Limit]) -> TokwbError:
    pairs = zip_longest(found.before, found.after)
    same = next(at for at, (before, after) in enumerate(pairs) if before != after)
    change = f"from {_excerpt(found.before[same:])} to {_excerpt(found.after[same:])}"
    change += f" at token {same + 1}" if same else ""
    known = "".join(f". {limit.statement[:-1]}" for limit in limits if limit.explains(found))
    return TokwbError(f"the ids of {_excerpt(found.text)} ({place}) would change {change}{known}")


def shorten(text: str, fails: Callable[[str], bool]) -> str:
    """Cut ever smaller parts off both ends of `text`, as long as it still fails."""
    size = len(text) // 2
    while size:
        shorter = next(filter(fails, (text[size:], text[:-size])), None)
        if shorter is None:
            size //= 2
        else:
            text, size = shorter, min(size, len(shorter) // 2)
    return text


def _excerpt(value: str | list[int]) -> str:
    most = 200 if isinstance(value, str) else 20
    return repr(value[:most]) + ("..." if len(value) > most else "")


# Regular expression engines differ: `{1,3}+` is possessive in one and a repeat of a repeat in
# another, `&&` joins sets in one only, and `^` may or may not match at each line. Ids hide that
# unless the vocabulary has a piece across the cut, so the pre-tokenizers' cuts are compared too.

# One or more of each general category and of the large scripts, all old enough for every table.
_SAMPLES = (
    "asAZǅʰא中あアก한яΩßſ\u0301\u093e\u20dd1٢Ⅷ²_‿-()«»!'./&+$^©Ⓐ😀"
    " \t\n\r\x0b\x1c\x85\u00a0\u2028\u3000\u200d\u00ad\0"
)


def check_cuts(pattern: str, library: str, theirs: Callable[[str], list[str]]) -> None:
    """Refuse `pattern` unless `theirs`, the pre-tokenizer of `library`, cuts text as ours does."""
    ours = pattern_splitter(pattern)
    if differing := [text for text in pattern_probes(pattern) if ours(text) != theirs(text)]:
        text = min(differing, key=len)
        raise TokwbError(
            f"{library} reads the pattern {pattern!r} in another way: it cuts {text!r:.80} into "
            f"{theirs(text)!s:.120}, and tokwb into {ours(text)!s:.120}. Use a named pattern, or "
            "one that covers all text and has no possessive count, set operation or anchor"
        )


def check_cuts_in_tokenizers(pattern: str) -> None:
    if not pattern or named_pattern(pattern):
        return
    from tokenizers import Regex, pre_tokenizers

    with library_errors(f"tokenizers cannot run the pattern {pattern!r}", may_panic=True):
        split = pre_tokenizers.Split(Regex(pattern), "isolated").pre_tokenize_str
        check_cuts(pattern, "tokenizers", lambda text: [word for word, _ in split(text)])


def pattern_probes(pattern: str) -> list[str]:
    """Each character in a run, beside each other one, and at the start and end of a line."""
    characters = list(dict.fromkeys(_SAMPLES + pattern))[:128]
    runs = [f"{char * 13}\n{char * 2} {char * 2}\n" for char in characters]
    pairs = [a + b + b + a + a for a, b in product(characters, repeat=2)]
    return [*runs, *pairs, *AWKWARD_TEXTS]
