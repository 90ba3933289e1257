"""Hold two encoders to the same ids, and show a short text on which they part."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest

from tokwb.errors import TokwbError
from tokwb.formats.description import Limit, Mismatch
from tokwb.interchange.record import EncodeMany
from tokwb.reference.foreign import reference_ids
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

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


def check_built_in(
    tokenizer: Tokenizer,
    theirs: EncodeMany,
    limits: Sequence[Limit],
    threads: int | None = None,
    expected: EncodeMany | None = None,
) -> int:
    """Try awkward strings, and each piece as a text. Only a stated limit excuses a mismatch.

    `expected` stands in for the tokenizer's own encoding. Returns how many texts gave the same ids.
    """
    ours = expected or partial(reference_ids, tokenizer, threads=threads)
    texts = [*AWKWARD_TEXTS, *(f"a{token}b {token}" for token in tokenizer.special_tokens)]
    pieces = tokenizer.vocabulary.ids_of_kind(Kind.TEXT)
    texts += [piece.decode() for piece in pieces if is_utf8(piece)]
    return _check_excused(ours, theirs, texts, limits, reads_special=False)


def check_special_tokens(tokenizer: Tokenizer, theirs: EncodeMany, limits: Sequence[Limit]) -> int:
    """As `check_built_in`, for each special token inside a sentence, where it is to be read."""

    def ours(texts: list[str]) -> list[list[int]]:
        return [tokenizer.encode(text, allow_special=True) for text in texts]

    texts = [f"{token}an {token} ran{token}, far" for token in tokenizer.special_tokens]
    return _check_excused(ours, theirs, texts, limits, reads_special=True)


def _check_excused(
    ours: EncodeMany,
    theirs: EncodeMany,
    texts: list[str],
    limits: Sequence[Limit],
    *,
    reads_special: bool,
) -> int:
    mismatches = _mismatches(ours, theirs, texts)
    for mismatch in mismatches.values():
        mismatch = mismatch._replace(reads_special=reads_special)
        if not any(limit.explains(mismatch) for limit in limits):
            raise _refusal(ours, theirs, mismatch.text, "a built-in check", limits)
    return len(texts) - len(mismatches)


def check_agreement(
    ours: EncodeMany,
    theirs: EncodeMany,
    texts: list[str],
    places: list[str],
    limits: Sequence[Limit],
) -> None:
    """Refuse the first text whose ids differ. `places` says where each text is from."""
    for index in _mismatches(ours, theirs, texts):
        raise _refusal(ours, theirs, texts[index], places[index], limits)


def _mismatches(ours: EncodeMany, theirs: EncodeMany, texts: list[str]) -> dict[int, Mismatch]:
    rows = enumerate(zip(texts, ours(texts), theirs(texts), strict=True))
    return {
        i: Mismatch(text, before, after) for i, (text, before, after) in rows if before != after
    }


def _refusal(
    ours: EncodeMany, theirs: EncodeMany, text: str, place: str, limits: Sequence[Limit]
) -> TokwbError:
    text = shorten(text, lambda part: ours([part]) != theirs([part]))
    short = Mismatch(text, ours([text])[0], theirs([text])[0])
    pairs = zip_longest(short.before, short.after)
    same = next(at for at, (before, after) in enumerate(pairs) if before != after)
    change = f"from {_excerpt(short.before[same:])} to {_excerpt(short.after[same:])}"
    known = "".join(f". {limit.statement[:-1]}" for limit in limits if limit.explains(short))
    return TokwbError(
        f"the ids of {_excerpt(text)} ({place}) would change {change}"
        + (f" at token {same + 1}" if same else "")
        + known
    )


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
