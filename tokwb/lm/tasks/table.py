"""The table of tasks: each one's way from examples to inputs, and from logits to predictions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from tokwb.evaluation.bootstrap import Bootstrap, Metrics
from tokwb.lm import alignment
from tokwb.lm.alignment import Pieces, encode_texts
from tokwb.lm.tasks import files, metrics
from tokwb.lm.tasks.files import Example
from tokwb.lm.tasks.recipe import IGNORED, RECIPE


class Window(NamedTuple):
    """One input of the network, which is an example or a part of one."""

    example: int
    pieces: Pieces
    targets: dict[str, Any]
    """Keyword arguments from which the network computes its loss. Empty if there is none."""


class Coding:
    """How examples are encoded for one network. `counts` tallies those that do not fit it."""

    def __init__(self, tokenizer: Any, window: int, labels: Sequence[str]) -> None:
        self.tokenizer, self.window, self.labels = tokenizer, window, labels
        self.label_ids = {label: id_ for id_, label in enumerate(labels)}
        self.counts: Counter[str] = Counter()


Outputs = Sequence[tuple[Pieces, torch.Tensor]]
"""An example's windows, in order, each with its logits."""


def _sentence_windows(examples: list[Example], coding: Coding) -> Iterator[Window]:
    """Encode each text or pair as one window, truncating the longer text if need be."""
    encoded = encode_texts(coding.tokenizer, [example.texts for example in examples])
    for index, (example, pieces) in enumerate(zip(examples, encoded, strict=True)):
        coding.counts["truncated"] += len(pieces) > coding.window
        if len(pieces) > coding.window:
            (pieces,) = encode_texts(
                coding.tokenizer, [example.texts], truncation=True, max_length=coding.window
            )
        target = coding.label_ids.get(example.label, IGNORED) if coding.label_ids else example.label
        yield Window(index, pieces, {"labels": target})


def _classes(examples: list[Example], outputs: Sequence[Outputs], coding: Coding) -> list[str]:
    return [coding.labels[int(logits.argmax())] for ((_, logits),) in outputs]


def _tag_windows(examples: list[Example], coding: Coding) -> Iterator[Window]:
    """Encode sentences, with each word's tag on its first piece. A long one is split."""
    aligned = alignment.align_words(coding.tokenizer, [example.texts for example in examples])
    for index, (example, (whole, spans)) in enumerate(zip(examples, aligned, strict=True)):
        coding.counts["dropped_words"] += alignment.count_dropped(spans)
        coding.counts["shared_words"] += alignment.count_shared(spans)
        parts = whole.windows(coding.window)
        coding.counts["split"] += len(parts) > 1
        targets = [np.full(len(pieces), IGNORED) for pieces in parts]
        # Backwards, so that a piece which covers several words has the tag of the first.
        for word, part, position in reversed(_first_pieces(example.texts, parts)):
            targets[part][position] = coding.label_ids.get(example.label[word], IGNORED)
        for pieces, labels in zip(parts, targets, strict=True):
            yield Window(index, pieces, {"labels": labels} if (labels != IGNORED).any() else {})


def _first_pieces(words: Sequence[str], parts: Sequence[Pieces]) -> list[tuple[int, int, int]]:
    """For each word that has a piece: its index, and the window and position of its first."""
    characters = alignment.word_characters(words)
    found: dict[int, tuple[int, int, int]] = {}
    for part, pieces in enumerate(parts):
        first, end = pieces.spans(characters).T
        for word in np.flatnonzero(first < end).tolist():
            found.setdefault(word, (word, part, int(first[word])))
    return list(found.values())


def _tags(examples: list[Example], outputs: Sequence[Outputs], coding: Coding) -> list[list[str]]:
    """Predict each word's tag. A word that the tokenizer drops gets none, and so is wrong."""
    sentences = [[""] * len(example.texts) for example in examples]
    for example, own, tags in zip(examples, outputs, sentences, strict=True):
        best = [logits.argmax(-1).tolist() for _, logits in own]
        for word, part, position in _first_pieces(example.texts, [pieces for pieces, _ in own]):
            tags[word] = coding.labels[best[part][position]]
    return sentences


def _passage_windows(examples: list[Example], coding: Coding) -> Iterator[Window]:
    """Encode each question with each part of its passage. The target 0 means "not here"."""
    encoded = encode_texts(coding.tokenizer, [example.texts for example in examples])
    for index, (example, whole) in enumerate(zip(examples, encoded, strict=True)):
        half = coding.window // 2
        is_cut = len(whole) > coding.window and whole.start > half
        if is_cut:  # the question's end goes, and the separator after it stays
            kept = np.r_[: half - 1, whole.start - 1 : len(whole)]
            whole = Pieces(whole.ids[kept], whole.types[kept], half, whole.offsets)
        parts = whole.windows(coding.window, RECIPE.passage_overlap)
        characters = _answer_characters(example)
        first, end = whole.spans(characters)[0]
        is_lost = bool(example.label) and bool(first == end)
        coding.counts.update(
            truncated=int(is_cut), split=int(len(parts) > 1), answers_not_in_passage=int(is_lost)
        )
        for pieces in parts:
            start, stop = pieces.spans(characters)[0]
            if not 0 < stop - start == end - first:
                start, stop = 0, 1
            targets = {"start_positions": start, "end_positions": stop - 1}
            yield Window(index, pieces, {} if is_lost else targets)


def _answer_characters(example: Example) -> np.ndarray:
    """Locate the first answer. Editing a passage often leaves a stated position wrong."""
    passage = example.texts[1]
    for start, text in example.label:
        if start < 0 or not passage.startswith(text, start):
            start = passage.find(text)
        if start >= 0 and text:
            return np.array([[start, start + len(text)]])
    return np.zeros((1, 2), np.int64)


def _best_answer(example: Example, outputs: Outputs, may_abstain: bool) -> str:
    """Find the span of the passage whose first and last pieces have the highest logits together."""
    best, answer = -np.inf, ""
    if may_abstain:
        best = min(float(logits[0].sum()) for _, logits in outputs)
    for pieces, logits in outputs:
        if length := len(pieces.offsets):
            starts, ends = logits[pieces.start : pieces.start + length].T
            allowed = torch.ones(length, length).triu().tril(RECIPE.max_answer_pieces - 1).bool()
            scores = torch.where(allowed, starts[:, None] + ends, -torch.inf)
            if scores.max() > best:
                best, (first, last) = float(scores.max()), divmod(int(scores.argmax()), length)
                answer = example.texts[1][pieces.offsets[first, 0] : pieces.offsets[last, 1]]
    return answer.strip()


def _answers(examples: list[Example], outputs: Sequence[Outputs], coding: Coding) -> list[str]:
    may_abstain = not all(example.label for example in examples)  # as in SQuAD 2
    return [_best_answer(*pair, may_abstain) for pair in zip(examples, outputs, strict=True)]


@dataclass(frozen=True, kw_only=True)
class Task:
    """A kind of task: its head in transformers, its files, and the steps to its metrics."""

    auto_class: str
    read: files.Reader
    windows: Callable[[list[Example], Coding], Iterator[Window]]
    predict: Callable[[list[Example], Sequence[Outputs], Coding], list[Any]]
    measure: Callable[[Any, Any, Bootstrap], Metrics]
    """The first metric is the one that ranks."""
    labels_of: Callable[[Example], Sequence[str]] = lambda example: ()
    outputs: int | None = None
    """How many numbers the head gives, if not one for each label."""


TASKS = {
    "classify": Task(
        auto_class="AutoModelForSequenceClassification",
        read=files.read_classes,
        windows=_sentence_windows,
        predict=_classes,
        measure=metrics.class_metrics,
        labels_of=lambda example: [example.label],
    ),
    "regress": Task(
        auto_class="AutoModelForSequenceClassification",
        read=files.read_numbers,
        windows=_sentence_windows,
        predict=lambda _, outputs, coding: [float(own[0][1]) for own in outputs],
        measure=metrics.number_metrics,
        outputs=1,
    ),
    "tag": Task(
        auto_class="AutoModelForTokenClassification",
        read=files.read_tags,
        windows=_tag_windows,
        predict=_tags,
        measure=metrics.tag_metrics,
        labels_of=lambda example: example.label,
    ),
    "span": Task(
        auto_class="AutoModelForQuestionAnswering",
        read=files.read_questions,
        windows=_passage_windows,
        predict=_answers,
        measure=metrics.answer_metrics,
        outputs=2,
    ),
}
