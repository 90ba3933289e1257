"""`*.tokwb.json`: settings, origin, and one piece a line. docs/formats.md describes it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.text.rules import TextRules
from tokwb.tokenizer.making import make_tokenizer
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Merge, Vocabulary, is_utf8

if TYPE_CHECKING:
    from tokwb.formats.table import Export, ModelFile, Request

FORMAT = 2
"""What is written, and the highest that is read."""
SUFFIX = ".tokwb.json"
_STEPS = {"ignore_merges": bool, "added": list, "metaspace": str, "dropped_bytes": list}


def read(file: ModelFile) -> Tokenizer:
    return make_tokenizer(parse(file.document), file.name)


def write(request: Request) -> Export:
    # A first `encode` imports this module, and needs none of these.
    from tokwb.formats.table import Export
    from tokwb.formats.verification import imported

    vocabulary, limits = imported(request.source)
    content = serialize(vocabulary)
    loaded = make_tokenizer(parse(json.loads(content)), request.path)
    encode = partial(loaded.encode_batch, threads=request.threads)
    return Export({request.path: content}, encode, limits, partial(encode, allow_special=True))


def serialize(vocabulary: Vocabulary) -> bytes:
    fallback = algorithm_of(vocabulary.algo).conventions.fallback
    steps = {name: getattr(vocabulary, name) for name in _STEPS if getattr(vocabulary, name)}
    optional = {"steps": steps, "extras": dict(vocabulary.extras)}
    head = {
        "format": FORMAT,
        "algo": vocabulary.algo,
        "settings": vocabulary.rules.settings() | {"fallback": fallback},
        "roles": dict(vocabulary.roles),
        "origin": dict(vocabulary.origin),
        **{key: value for key, value in optional.items() if value},
    }
    lines = [f'"{key}": {_one_line(value)},' for key, value in head.items()]
    pieces = ",\n".join(_piece_lines(vocabulary))
    return "\n".join(["{", *lines, '"pieces": [', pieces, "]", "}", ""]).encode()


def _piece_lines(vocabulary: Vocabulary) -> Iterator[str]:
    """Put together by hand, as `json.dumps` for each would take a tenth of a training run."""
    merges: dict[int, list[str]] = {}
    for rank, left, right, result in vocabulary.merges:
        merges.setdefault(result, []).append(f"[{rank}, {left}, {right}]")
    scores, names = vocabulary.scores, {kind: kind.value for kind in Kind}
    kinds = map(names.__getitem__, vocabulary.kinds)
    for id_, (piece, kind) in enumerate(zip(vocabulary.pieces, kinds, strict=True)):
        if kind != "byte" and (piece.isascii() or is_utf8(piece)):
            line = f'{{"id": {id_}, "kind": "{kind}", "piece": {_quoted(piece.decode())}'
        else:
            line = f'{{"id": {id_}, "kind": "{kind}", "hex": "{piece.hex()}"'
        if scores and (scores[id_] or kind == "text"):
            line += f', "score": {float(scores[id_])}'
        yield f'{line}, "merges": [{", ".join(merges[id_])}]}}' if id_ in merges else line + "}"


_readable_json = json.JSONEncoder(ensure_ascii=False).encode


def _quoted(text: str) -> str:
    """`_one_line` for a string, at a fraction of its cost."""
    is_plain = text.isprintable() and '"' not in text and "\\" not in text
    return f'"{text}"' if is_plain else _one_line(text)


def _one_line(value: object) -> str:
    line = _readable_json(value)
    return line if line.isprintable() else json.dumps(value)


def parse(document: dict[str, Any]) -> Vocabulary:
    """Check the shape of the file. `making.validate` checks that its content makes sense."""
    number = _field(document, "format", int)
    if not 1 <= number <= FORMAT:
        remedy = "upgrade tokwb" if number > FORMAT else "no release wrote that"
        raise TokwbError(f"it has format {number}, and this tokwb reads up to {FORMAT}; {remedy}")
    algo = _field(document, "algo", str)
    settings = dict(_field(document, "settings", dict))
    fallback = settings.pop("fallback", None)
    pieces, kinds, scores, merges = _parse_pieces(_field(document, "pieces", list), algo)
    vocabulary = Vocabulary(
        algo=algo,
        pieces=tuple(pieces),
        kinds=tuple(kinds),
        scores=tuple(scores),
        merges=tuple(sorted(merges)),
        rules=TextRules.from_settings(settings),
        roles=_field(document, "roles", dict),
        origin=_field(document, "origin", dict),
        extras=_field({"extras": {}} | document, "extras", dict),
        **_parse_steps(_field({"steps": {}} | document, "steps", dict)),
    )
    if fallback != (expected := algorithm_of(algo).conventions.fallback):
        raise TokwbError(f"its fallback is {fallback!r}, but {algo} has {expected!r}")
    if not all(isinstance(value, str | int) for value in vocabulary.origin.values()):
        raise TokwbError("its 'origin' holds something other than strings and whole numbers")
    return vocabulary


def _field(document: dict[str, Any], key: str, expected: type) -> Any:
    if type(document.get(key)) is not expected:
        raise TokwbError(f"its {key!r} is missing or is not of type {expected.__name__}")
    return document[key]


def _parse_steps(steps: dict[str, Any]) -> dict[str, Any]:
    if unknown := steps.keys() - _STEPS.keys():
        raise TokwbError(f"the step {min(unknown)!r} is unknown")
    values = {name: _field(steps, name, _STEPS[name]) for name in steps}
    return {name: tuple(value) if type(value) is list else value for name, value in values.items()}


def _parse_pieces(
    records: list[Any], algo: str
) -> tuple[list[bytes], list[Kind], list[float], list[Merge]]:
    pieces, kinds, scores, merges = [], [], [], []
    kind_named, text = {kind.value: kind for kind in Kind}, Kind.TEXT
    scored = algorithm_of(algo).has_scores
    for id_, record in enumerate(records):
        try:
            if record["id"] != id_:
                raise ValueError(f"its id is {record['id']!r}; ids must count up from 0")
            kind = kind_named[record["kind"]]
            kinds.append(kind)
            pieces.append(
                bytes.fromhex(record["hex"]) if "hex" in record else record["piece"].encode()
            )
            if scored:
                scores.append((record["score"] if kind is text else record.get("score", 0)) + 0.0)
            for rank, left, right in record.get("merges", ()):
                if not type(rank) is type(left) is type(right) is int:
                    raise ValueError("a merge must be three whole numbers")
                merges.append(tuple.__new__(Merge, (rank, left, right, id_)))  # as `Merge(...)`
        except KeyError as error:
            raise TokwbError(f"piece {id_} lacks a field or has an unknown kind: {error}") from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise TokwbError(f"piece {id_} is malformed: {error}") from None
    return pieces, kinds, scores, merges
