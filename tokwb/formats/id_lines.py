"""Reading back the ids that `encode` prints."""

import json
import re

from tokwb.errors import TokwbError

_ID = re.compile(r"-?[0-9]{1,30}")


def parse_ids(line: str) -> list[int]:
    """`1 2 3`, `[1, 2, 3]` as Python prints it, or the line of `encode --json`."""
    line = line.strip()
    if line.startswith("{"):
        return _json_ids(line)
    words = line.removeprefix("[").removesuffix("]").replace(",", " ").split()
    for word in words:
        if not _ID.fullmatch(word):
            raise TokwbError(f"{word[:40]!r} is not an id; to decode pieces, use --pieces")
    return list(map(int, words))


def _json_ids(line: str) -> list[int]:
    try:
        ids = json.loads(line)["ids"]
    except (ValueError, KeyError, RecursionError):
        ids = None
    if not isinstance(ids, list) or any(type(id_) is not int for id_ in ids):
        raise TokwbError("expected a JSON object whose 'ids' is a list of whole numbers")
    return ids
