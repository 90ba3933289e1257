"""Labelled files as examples: TSV, CSV, JSON Lines, CoNLL, CoNLL-U and SQuAD's JSON."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from tokwb.corpus.reading import display_name, line_place
from tokwb.errors import TokwbError
from tokwb.lm.encoders.treebank import (
    bounded_lines,
    check_example_count,
    read_conllu,
    sentence_blocks,
    words_of,
)
from tokwb.lm.tasks.rows import JSON_LINES, cell, json_rows, numbered, parse_json, table_rows
from tokwb.runtime.files import StrPath, has_suffix
from tokwb.text.normalizing import check_text

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0")
"""As pandas writes one in a column that once had a gap."""
_USUAL_TEXTS = (
    ("sentence1", "sentence2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
    ("sentence",),
    ("text",),
)


@dataclass(frozen=True, slots=True)
class Example:
    texts: tuple[str, ...]
    """A sentence or a pair; the words of a sentence to tag; or a question and its passage."""
    label: Any
    """A class; a number; a tag for each word; or each answer's first character and text."""


@dataclass(frozen=True, kw_only=True)
class Columns:
    """Where a file keeps its texts and its labels: by name, or by number from 1."""

    text: Sequence[str] = ()
    label: str | None = None
    encoding: str = "utf-8"

    @classmethod
    def of(cls, text: str | Sequence[str], label: str | None, encoding: str) -> "Columns":
        return cls(text=[text] if isinstance(text, str) else text, label=label, encoding=encoding)


Reader = Callable[[StrPath, Columns], Iterator[Example]]


def read_examples(reader: Reader, path: StrPath, columns: Columns) -> list[Example]:
    examples = []
    for example in reader(path, columns):
        examples.append(example)
        check_example_count(path, len(examples))
    if not examples:
        raise TokwbError(f"{display_name(path)} has no examples")
    return examples


def read_classes(path: StrPath, columns: Columns) -> Iterator[Example]:
    for place, texts, label in _labelled_texts(path, columns):
        yield Example(texts, _label(label, place))


def read_numbers(path: StrPath, columns: Columns) -> Iterator[Example]:
    for place, texts, label in _labelled_texts(path, columns):
        try:
            number = float(label)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            raise TokwbError(f"{place}: {label!r:.60} is not a number; check --label and --task")
        yield Example(texts, number)


def read_tags(path: StrPath, columns: Columns) -> Iterator[Example]:
    if len(columns.text) > 1:
        raise TokwbError("--task tag takes one --text, the column of the words")
    text = columns.text[0] if columns.text else None
    if has_suffix(path, *JSON_LINES):
        for place, row in json_rows(path, columns.encoding):
            usual = next((name for name in ("ner_tags", "labels") if name in row), "tags")
            words = cell(row, text or "tokens", place, "--text")
            yield _tagged(words, cell(row, columns.label or usual, place, "--label"), place)
    elif has_suffix(path, ".conllu"):
        for line, sentence in read_conllu(path, columns.encoding):
            if tokens := words_of(sentence):
                place = line_place(path, line)
                words = [cell(token, text or "form", place, "--text") for token in tokens]
                tags = [cell(token, columns.label or "upos", place, "--label") for token in tokens]
                yield _tagged(words, tags, place)
    else:
        for line, block in sentence_blocks(path, columns.encoding):
            if not block[0].startswith("-DOCSTART-"):
                pairs = [
                    _word_and_tag(row, text, columns.label, line_place(path, number))
                    for number, row in enumerate(block, line)
                ]
                words, tags = map(list, zip(*pairs, strict=True))
                yield _tagged(words, tags, line_place(path, line))


def read_questions(path: StrPath, columns: Columns) -> Iterator[Example]:
    """Read SQuAD's own JSON, or JSON Lines with the fields that the hub's copy has."""
    if columns.text or columns.label:
        raise TokwbError("--task span reads SQuAD's fields; leave out --text and --label")
    place = display_name(path)
    try:
        if has_suffix(path, *JSON_LINES):
            for place, row in json_rows(path, columns.encoding):
                answers = zip(row["answers"]["answer_start"], row["answers"]["text"], strict=True)
                yield _question(row["question"], row["context"], list(answers), place)
            return
        articles = parse_json("\n".join(bounded_lines(path, columns.encoding)), place)["data"]
        for passage in chain.from_iterable(article["paragraphs"] for article in articles):
            for asked in passage["qas"]:
                given = [(answer["answer_start"], answer["text"]) for answer in asked["answers"]]
                yield _question(asked["question"], passage["context"], given, place)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"no field {error}" if isinstance(error, KeyError) else f"{error!s:.200}"
        raise TokwbError(f"{place}: not in SQuAD's layout ({cause})") from None


def _question(question: str, passage: str, answers: list[tuple[int, str]], place: str) -> Example:
    for text in (question, passage, *(text for _, text in answers)):
        check_text(text, f"{place}: a question, passage or answer")
    return Example((question, passage), [(int(start), text) for start, text in answers])


def _word_and_tag(line: str, text: str | None, label: str | None, place: str) -> tuple[str, str]:
    cells = [part for part in line.split("\t" if "\t" in line.strip() else " ") if part.strip(" ")]
    if len(cells) < 2:
        raise TokwbError(f"{place}: a word without a tag; CoNLL has both on each line")
    row = numbered(cells)
    return cell(row, text or "1", place, "--text"), cell(
        row, label or str(len(cells)), place, "--label"
    )


def _tagged(words: Any, tags: Any, place: str) -> Example:
    if not (isinstance(words, list) and isinstance(tags, list) and len(words) == len(tags) > 0):
        raise TokwbError(f"{place}: the words and the tags must be two lists of one length")
    for word in words:
        check_text(word, f"{place}: a word")
    return Example(tuple(words), [_label(tag, place) for tag in tags])


def _label(value: Any, place: str) -> str:
    if whole := _WHOLE_NUMBER.fullmatch(str(value)):
        return whole[1]
    if not isinstance(value, str | int) or not str(value).strip():
        raise TokwbError(
            f"{place}: the label is {value!r:.60}; it must be a name or a whole number"
        )
    check_text(str(value), f"{place}: the label")
    return str(value).strip()


def _labelled_texts(path: StrPath, columns: Columns) -> Iterator[tuple[str, tuple[str, ...], Any]]:
    if len(columns.text) > 2:
        raise TokwbError("give --text once for a sentence, or twice for a pair")
    names, encoding = columns.text, columns.encoding
    has_header = not all(map(str.isdecimal, [*names, columns.label or "label"]))
    is_json = has_suffix(path, *JSON_LINES)
    for place, row in (
        json_rows(path, encoding) if is_json else table_rows(path, encoding, has_header)
    ):
        if not names:
            own = {name.lower() for name in row}
            names = next((usual for usual in _USUAL_TEXTS if set(usual) <= own), ["text"])
        texts = tuple(cell(row, name, place, "--text") for name in names)
        for name, text in zip(names, texts, strict=True):
            check_text(text, f"{place}: the column {name!r}")
        yield place, texts, cell(row, columns.label or "label", place, "--label")
