r"""The shown notation: any bytes as one visible word that can be read back.

A space is `_`, an underscore `\_`, a backslash `\\`, and a byte that is no character `<0xE7>`.
"""

import re

from tokwb.errors import TokwbError

_NAMED_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}
_UNESCAPED = {"n": "\n", "t": "\t", "r": "\r", "_": "_", "\\": "\\", "<": "<"}

# Printable to Python, yet blank on screen: fillers, variation selectors and the empty braille cell.
_BLANK = (
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_BYTE_OPENING = r"<(?=0x[0-9A-Fa-f]{2}>)"
_MARKUP = r"<0x([0-9A-Fa-f]{2})>|\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.?)|(_)"
_RAW_BYTES = range(0xDC80, 0xDD00)  # where "surrogateescape" keeps bytes that do not decode


def show_byte(value: int) -> str:
    return f"<0x{value:02X}>"


def show(piece: bytes) -> str:
    r"""`b" a_b\n\xe7"` is shown as `_a\_b\n<0xE7>`."""
    text = piece.decode("utf-8", "surrogateescape")
    text = text.replace("\\", "\\\\").replace("_", r"\_").replace(" ", "_")
    if "<0x" in text:
        text = re.sub(_BYTE_OPENING, r"\\<", text)
    if not text.isascii():
        text = re.sub(_BLANK, lambda blank: _escape(blank[0]), text)
    return printable(text)


def show_apart(shown: str) -> str:
    """Respell a shown piece that would otherwise read as a special token."""
    if shown.startswith("<"):
        return "\\" + shown
    text = read_shown(shown).decode()
    return _code_point_escape(text[0]) + show(text[1:].encode())


def is_found(search: str, shown: str, piece: bytes) -> bool:
    """Whether a piece contains `search`, typed in the shown notation or as real text."""
    return search in shown or search.encode(errors="surrogatepass") in piece


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or hide. For file names, messages and plain text."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape(char) for char in text)


def read_shown(shown: str) -> bytes:
    """The inverse of `show`."""
    try:
        if "\\" not in shown and "<" not in shown:
            return shown.replace("_", " ").encode()
        shown.encode()  # lone surrogates must not pass for the raw bytes made below
        return re.sub(_MARKUP, _unescape, shown).encode("utf-8", "surrogateescape")
    except (KeyError, ValueError, OverflowError):
        raise TokwbError(
            f"cannot read the piece '{printable(shown[:60])}': the escapes are "
            r"\_ \\ \< \n \t \r, and \uXXXX or \UXXXXXXXX for a character"
        ) from None


def spell(piece: bytes) -> str:
    """A piece as real text, with `<0xE7>` for each byte that is no character."""
    text = piece.decode("utf-8", "surrogateescape")
    return "".join(_escape(char) if ord(char) in _RAW_BYTES else char for char in text)


def _escape(char: str) -> str:
    if ord(char) in _RAW_BYTES:
        return show_byte(ord(char) - 0xDC00)
    return _NAMED_ESCAPES.get(char) or _code_point_escape(char)


def _code_point_escape(char: str) -> str:
    return f"\\u{ord(char):04x}" if ord(char) <= 0xFFFF else f"\\U{ord(char):08x}"


def _unescape(markup: re.Match[str]) -> str:
    byte, escape, space = markup.groups()
    if space:
        return " "
    if byte:
        return bytes.fromhex(byte).decode("utf-8", "surrogateescape")
    if len(escape) > 1:
        return chr(int(escape[1:], 16)).encode().decode()  # the round trip refuses a surrogate
    return _UNESCAPED[escape]
