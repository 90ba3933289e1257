"""The data of translation: files that match line by line, and batches of their sentence pairs."""

import re
from collections.abc import Iterator
from itertools import compress, zip_longest
from typing import Any, NamedTuple

import numpy as np

from tokwb.corpus.blocks import NEW_DOCUMENT
from tokwb.corpus.budget import TextSample
from tokwb.corpus.documents import FileReader
from tokwb.corpus.read_options import FatalReadError, ReadOptions
from tokwb.corpus.reading import Paths, display_name, lines_of, paired_files, unmetered
from tokwb.errors import TokwbError, warn
from tokwb.evaluation.signature import Checksum
from tokwb.limits import MAX_SENTENCE_BYTES
from tokwb.lm.id_blocks import IdBlock
from tokwb.lm.models.sizes import Size
from tokwb.lm.texts import Batches, Ids, TrainingData, TrainingText
from tokwb.runtime.progress import Progress, silent

MOST_EPOCHS = 20
TEXT_FACTOR = 5
"""Translation reads this many times the text of a language model of its size, by default."""
_BATCH_FACTOR = 2
"""Only half of a pair is predicted, so a step takes twice the text."""
_BATCHES_SORTED_TOGETHER = 50


class ParallelText(TrainingText):
    """`files` are sources and targets in turn, and so are the documents of a sample."""

    @classmethod
    def of(cls, paths: Paths, reading: ReadOptions) -> "ParallelText":
        if reading.skip_bad or reading.whole_files or reading.has_globs:
            raise TokwbError(
                "translation needs every line of both files; leave out `skip_bad=True`, "
                "`whole_files=True`, `include=` and `exclude=`"
            )
        text = TrainingText.of(paired_files(paths), reading)
        if text.arrays:
            raise TokwbError("translation reads text, and not arrays of ids; give the text itself")
        return cls(text.files, reading)

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each line with its translation. Blank lines count, but for extra ones at the end."""
        for files in zip(self.files[::2], self.files[1::2], strict=True):
            counts, is_aligned = np.zeros(2, int), True
            for source, target in zip_longest(*map(self._sentences, files)):
                counts += (source is not None, target is not None)
                if source is None or target is None:
                    is_aligned &= not (source or target)
                else:
                    yield source, target
            if not is_aligned:
                raise TokwbError(
                    f"{display_name(files[0])} has {counts[0]:,} lines and "
                    f"{display_name(files[1])} has {counts[1]:,}; each line needs its translation"
                )

    def default_bytes(self, size: Size, progress: Progress = silent) -> int:
        most = TEXT_FACTOR * size.most_bytes
        return min(most, MOST_EPOCHS * self.held_bytes(most, progress))

    def _sentences(self, file: str) -> Iterator[str]:
        try:
            yield from map(str.strip, FileReader(self.reading, _lines, iter).read(file, unmetered))
        except FatalReadError as error:  # skipping, which it offers, would shift the lines
            raise TokwbError(re.sub(r"\. To [a-z ]+, use `skip_bad.*", "", str(error))) from error

    def _draw(self, budget: int, progress: Progress) -> TextSample:
        """Take pairs from all over the files, of those that can be trained on."""
        sizes = np.fromiter(map(len, map(_stored, self.pairs())), np.int64)
        if not sizes.any():
            raise TokwbError("no line has a translation; give files with a sentence on each line")
        if left_out := np.count_nonzero(sizes == 0):
            warn(
                f"{left_out:,} of {len(sizes):,} sentence pairs are not trained on, as one side is "
                f"blank or over {MAX_SENTENCE_BYTES:,} bytes"
            )
        order = np.random.RandomState(0).permutation(len(sizes))
        is_kept = np.zeros(len(sizes), bool)
        is_kept[order[: 1 + np.searchsorted(np.cumsum(sizes[order]), budget)]] = True
        kept = map(_stored, compress(self.pairs(), is_kept))
        return TextSample([(self.files[0], b"".join(kept))])


def _lines(file: Any, name: str) -> Iterator[str]:
    """The lines of a text, even if its name is that of source code, as Czech's train.cs is."""
    if b"\n" in file.buffer.peek():  # a lone CR is then a stray, which must not shift the lines
        file.reconfigure(newline="\n")
    return lines_of(file, name)


def _stored(pair: tuple[str, str]) -> bytes:
    """A pair as a sample holds it, or nothing if it cannot be trained on."""
    sides = [side.encode() for side in pair]
    is_usable = all(0 < len(side) <= MAX_SENTENCE_BYTES for side in sides)
    return NEW_DOCUMENT.join([*sides, b""]) if is_usable else b""


class SentencePair(NamedTuple):
    source: Ids
    target: Ids


class SentencePairs(Batches):
    """Batches of pairs of about one length. With one seed, every tokenizer gets the same ones."""

    def __init__(self, run: TrainingData, eos: int, vocab_size: int, progress: Progress) -> None:
        budget = run.train_bytes or run.text.default_bytes(run.size, progress)
        self.tokenizer, self.size, self._eos = run.tokenizer, run.size, eos
        sampler, random = run.sampler(), np.random.RandomState(run.seed)
        self._splits = [first := _joined(run.blocks(sampler, budget, progress))]
        sizes = first.sizes.reshape(-1, 2).sum(1)
        self.text_bytes = int(sizes.sum())
        self._check_enough(run.train_bytes)
        held = self._held_out(run, len(sizes))
        self.heldout = [self._pair(0, number) for number in held]
        trained = np.delete(np.arange(len(sizes)), held)
        self._steps: list[tuple[int, Ids]] = []
        """For each step, the split that it reads and the numbers of its pairs."""
        self.bytes = self.tokens = 0
        while self.bytes + run.size.step_bytes <= budget:
            if sampler and self._steps:
                self._splits.append(_joined(run.blocks(sampler, budget, progress)))
            epoch = random.permutation(trained)
            epoch = epoch[: 1 + np.searchsorted(np.cumsum(sizes[epoch]), budget - self.bytes)]
            split = len(self._splits) - 1
            self._steps += [(split, batch) for batch in self._batched(epoch, sizes, random)]
            self.bytes += int(sizes[epoch].sum())
            self.tokens += int(np.diff(self._splits[-1].offsets[::2])[epoch].sum()) + len(epoch)
            if self.text_bytes >= budget:
                break
        ids, offsets, _ = first
        is_target = np.repeat(np.arange(len(offsets) - 1) % 2 == 1, np.diff(offsets))
        self.counts = np.bincount(ids[is_target], minlength=vocab_size)
        self.counts[eos] += len(sizes)
        self.context = max(1, len(ids) // len(offsets))
        checksum = Checksum([str(budget)])
        checksum.add_bytes(ids.astype("<i4").tobytes() + offsets.astype("<i8").tobytes())
        self.checksum = str(checksum)

    def __len__(self) -> int:
        return len(self._steps)

    def __getitem__(self, step: Any) -> Any:
        split, numbers = self._steps[step]
        return [self._pair(split, number) for number in numbers]

    def _pair(self, split: int, number: int) -> SentencePair:
        ids, offsets, _ = self._splits[split]
        start, middle, end = offsets[2 * number : 2 * number + 3]
        return SentencePair(ids[start:middle], np.append(ids[middle:end], self._eos))

    def _batched(self, epoch: Ids, sizes: Ids, random: np.random.RandomState) -> list[Ids]:
        """Sort nearby pairs by length, so that little is padding, and shuffle the batches."""
        step_bytes = _BATCH_FACTOR * self.size.step_bytes
        pools = np.cumsum(sizes[epoch]) // (_BATCHES_SORTED_TOGETHER * step_bytes)
        epoch = epoch[np.lexsort([sizes[epoch], pools])]
        ends = np.cumsum(sizes[epoch])
        steps = (ends - 1) * max(1, ends[-1] // step_bytes) // ends[-1]
        batches = np.split(epoch, np.flatnonzero(np.diff(steps)) + 1)
        return [batches[number] for number in random.permutation(len(batches))]


def _joined(parts: Iterator[IdBlock]) -> IdBlock:
    blocks = list(parts)
    lengths = np.concatenate([[0], *(np.diff(block.offsets) for block in blocks)])
    ids = np.concatenate([block.ids for block in blocks], dtype=np.int32)
    return IdBlock(ids, np.cumsum(lengths), np.concatenate([block.sizes for block in blocks]))
