"""The scorer of causal networks: bits per byte on held-out text, as `score` measures them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tokwb.corpus.budget import sample_text
from tokwb.corpus.reading import Paths, display_name
from tokwb.evaluation.bootstrap import Bootstrap, Metrics
from tokwb.evaluation.signature import Checksum
from tokwb.lm.devices import mixed_precision
from tokwb.lm.models.sizes import shown_bytes
from tokwb.lm.runs import Experiment
from tokwb.lm.scoring import document_nats, encoded_rows
from tokwb.lm.texts import decontaminated, document_sizes
from tokwb.lm.training import Run
from tokwb.runtime.progress import Progress

BITS_PER_BYTE = "bits_per_byte"
LEAST_HELDOUT_BYTES = 400_000
HELDOUT_SHARE = 0.1
"""Scoring needs the whole softmax, so it reads only this much beside the training text."""
_SHORT_BYTES = 50
"""A shorter document, such as a heading, may well be in both texts by chance."""
_SENTENCE_END = re.compile(r"[.!?](?:\s+|$)|[\u3002\u0964\n]\s*")


class HeldOutScorer:
    """Scores on a sample of `files`, without the documents that any of `runs` trains on."""

    higher_is_better = False

    def __init__(self, files: Paths, experiment: Experiment, runs: Iterable[Run]) -> None:
        text, progress = experiment.text, experiment.progress
        budget = max(LEAST_HELDOUT_BYTES, round(HELDOUT_SHARE * experiment.train_bytes))
        samples = [text.sample(amount, progress) for amount in {run.most_bytes for run in runs}]
        trained_on = (document for sample in samples for _, document in sample)
        heldout = _unseen(list(sample_text(files, text.reading, budget, progress)), trained_on)
        self.documents = [document for _, document in heldout]
        self.sizes = document_sizes(self.documents) - 1
        self.files: dict[str, list[int]] = {}
        """The indices of each file's documents."""
        for index, (file, _) in enumerate(heldout):
            self.files.setdefault(file, []).append(index)
        self.settings: Mapping[str, object] = {"heldout": str(Checksum(self.documents))}
        self.scored_bytes: int | None = int(self.sizes.sum())
        self.plan = f"scoring them on {shown_bytes(self.sizes.sum())} of the held-out text"

    def score(
        self, run: Run, model: Any, context: int, device: str | None, progress: Progress
    ) -> Any:
        """Compute each document's loss, in nats."""
        rows = encoded_rows(run.tokenizer, run.roles().ids["bos"], self.documents)
        with mixed_precision(model.device):
            return document_nats(model, rows, context, progress).round(4).tolist()

    def metrics(self, scores: Any) -> Metrics:
        """Compute the bits per byte of all documents, and then of each file, as `file:PATH`."""
        bits, metrics = np.array(scores) / np.log(2), {}
        parts = {f"file:{file}": indices for file, indices in self.files.items()}
        for name, indices in ({BITS_PER_BYTE: list(range(len(bits)))} | parts).items():
            total = Bootstrap(len(indices), seed=0).total
            metrics[name] = total(bits[indices]) / total(self.sizes[indices])
        return metrics


def _unseen(heldout: list[tuple[str, str]], trained_on: Iterable[str]) -> list[tuple[str, str]]:
    """Leave out each held-out (file, document) that is mostly sentences of the training text.

    Sentences are compared, since two samples cut a long document in different places.
    """
    sentences = [_SENTENCE_END.split(document) for _, document in heldout]
    unseen = set[str]().union(*sentences)
    for document in trained_on:
        unseen.difference_update(_SENTENCE_END.split(document))
    is_seen = np.array(
        [2 * sum(len(it) for it in own if it in unseen) < sum(map(len, own)) for own in sentences]
    )
    sizes = document_sizes([document for _, document in heldout])
    if np.average(is_long := sizes > _SHORT_BYTES, weights=sizes) > 0.5:
        is_seen &= is_long  # where most of the text is short documents, they count too
    first = f"in {display_name(heldout[is_seen.argmax()][0])}"
    return decontaminated(heldout, is_seen, np.average(is_seen, weights=sizes), first)
