"""From records to documents: following `--field`, and saying what is wrong with a record."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tokwb.corpus.read_options import ReadOptions
from tokwb.errors import TokwbError
from tokwb.text.normalizing import check_text

Records = Iterator[tuple[int, object]]
"""Each record, or a `Fault` in its place, after the number of its line or row."""

_TYPE_NAMES = {type(None): "null", bool: "true or false", int: "a number", float: "a number"}


class Fault(NamedTuple):
    """Why a record, or an item of a list in one, gives no text."""

    cause: str


def missing_field(field: str, names: Iterable[str]) -> Fault:
    known = ", ".join(repr(name[:60]) for name in list(names)[:20]) or "none"
    return Fault(f"no field {field!r}; it has {known}. Choose one with --field")


def first_step(field: str, names: Iterable[str]) -> str:
    """The name that `field` starts with. One that has a dot in it goes before a nested field."""
    return field if field in names else field.partition(".")[0]


def values_at(record: object, field: str) -> Iterator[object]:
    """What `field` leads to, in order. Each item of a list on the way is followed in turn."""
    waiting: list[tuple[object, str | None]] = [(record, field)]
    while waiting:
        value, rest = waiting.pop()
        if isinstance(value, list) and value is not record:
            waiting += ((item, rest) for item in reversed(value))
        elif rest is None or isinstance(value, Fault):
            yield value
        elif isinstance(value, dict):
            step = first_step(rest, value)
            if step in value:
                waiting.append((value[step], None if step == rest else rest[len(step) + 1 :]))
            else:
                yield missing_field(field, (field.removesuffix(rest) + name for name in value))
        elif value is record and rest == field:
            yield Fault("not a JSON object; a record must be one")
        else:
            parent = field.removesuffix(rest)[:-1]
            yield Fault(f"no field {field!r}, as {parent!r} is {_type_name(value)}")


def record_texts(records: Records, name: str, unit: str, options: ReadOptions) -> Iterator[str]:
    """The documents of the file `name`, whose records are numbered by `unit`, such as `line`."""
    field = options.text_field
    for number, record in records:
        plain = record.get(field) if isinstance(record, dict) else None
        for value in [plain] if isinstance(plain, str) else values_at(record, field):
            if isinstance(value, str) and (value.isascii() or _is_unicode(value)):
                yield value
            else:
                options.bad_record(f"{name}, {unit} {number}: {_cause(value, field)}")


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeError:
        return False
    return True


def _cause(value: object, field: str) -> str:
    if isinstance(value, Fault):
        return value.cause
    if isinstance(value, dict):
        return missing_field(field, (f"{field}.{name}" for name in value)).cause.replace(
            "no field", "no text in", 1
        )
    if isinstance(value, str):
        try:
            check_text(value, f"the field {field!r}")
        except TokwbError as error:
            return str(error)
    return f"the field {field!r} must be a string, and is {_type_name(value)}"


def _type_name(value: object) -> str:
    return (
        "a string" if isinstance(value, str) else _TYPE_NAMES.get(type(value), type(value).__name__)
    )
