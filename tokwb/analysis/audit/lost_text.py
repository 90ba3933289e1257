"""Text that does not come back from its ids: lost, rewritten, or with other white space."""

import unicodedata
from collections.abc import Iterator

from tokwb.analysis.audit.finding import Finding
from tokwb.analysis.audit.scripts import SENTENCES
from tokwb.text.notation import show
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

_SPACINGS = [
    "a  b",
    "a\nb",
    "a\n\nb",
    "a\tb",
    "a\r\nb",
    " a",
    "a ",
    "a\n",
    "a\u00a0b",
    "a , b",
    "a,b",
]
_COMPOSABLE = ["e\u0301", "\u304b\u3099"]


def _characters() -> list[str]:
    """Characters to try, those that matter most first. Together they hold every byte of UTF-8."""
    latin = map(chr, [*range(0x21, 0x7F), *range(0xA1, 0x180)])
    scripts = sorted(set("".join(SENTENCES.values())))
    symbols = "‘’“”–—…•€™→≤≠√ﬁＡｶ😀👍\u200c\u200d"
    every_first_byte = map(chr, [*range(0x180, 0x840, 0x40), *range(0x1000, 0x10000, 0x1100)])
    planes = map(chr, [0xE000, 0xF900, 0x20000, 0x40000, 0x80000, 0xC0000, 0x100000])
    controls = map(chr, [*range(0x20), *range(0x7F, 0xA0)])
    tried = [*latin, *scripts, *symbols, *controls, *every_first_byte, *planes]
    return [
        char
        for char in dict.fromkeys(tried)
        if char.strip(" \t\n\r") and unicodedata.category(char) not in ("Cs", "Zs")
    ]


def lost_and_rewritten(tokenizer: Tokenizer) -> Iterator[Finding]:
    tried, lost, rewritten = [*_characters(), *_COMPOSABLE], [], []
    kinds = tokenizer.vocabulary.kinds
    for char, ids in zip(tried, tokenizer.encode_batch(f"a {c} a" for c in tried), strict=True):
        back = tokenizer.decode(ids).replace(" ", "")[1:-1]
        if back == char:
            continue
        if not back or "\ufffd" in back or any(kinds[id_] is Kind.UNKNOWN for id_ in ids):
            lost.append(show(char.encode()) if char.isspace() or not char.isprintable() else char)
        else:
            rewritten.append(f"{show(char.encode())} → {show(back.encode())}")
    if lost:
        summary = f"{len(lost)} of {len(tried)} characters tried are dropped or become unknown."
        summary += _missing_bytes(tokenizer)
        yield Finding(kind="loses_text", count=len(lost), summary=summary, examples=tuple(lost))
    if rewritten:
        yield Finding(
            kind="rewrites_text",
            count=len(rewritten),
            summary=f"{len(rewritten)} of {len(tried)} characters tried come back as others.",
            examples=tuple(rewritten),
        )


def _missing_bytes(tokenizer: Tokenizer) -> str:
    vocabulary = tokenizer.vocabulary
    pieces = vocabulary.ids_of_kind(Kind.TEXT if vocabulary.rules.byte_level else Kind.BYTE)
    missing = sum(bytes([value]) not in pieces for value in range(256))
    if missing == 256:
        return " It has no byte pieces to fall back on."
    return f" It has no piece for {missing} of the 256 bytes." if missing else ""


def white_space(tokenizer: Tokenizer) -> Iterator[Finding]:
    changed = tuple(
        f"{show(text.encode())} → {show(back.encode())}"
        for text in _SPACINGS
        if (back := tokenizer.decode(tokenizer.encode(text))) != text
    )
    if changed:
        summary = f"{len(changed)} of {len(_SPACINGS)} ways to space text do not come back."
        yield Finding(kind="white_space", count=len(changed), summary=summary, examples=changed)
