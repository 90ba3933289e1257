"""The training data: text files or arrays of ids, and the batches of windows cut from them."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import torch

from tokwb.corpus.budget import TextSample, sample_text
from tokwb.corpus.documents import BATCH_CHARACTERS
from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import STANDARD_INPUT, Paths, display_name, path_list
from tokwb.errors import TokwbError, warn
from tokwb.evaluation.signature import Checksum
from tokwb.formats.arrays import id_type
from tokwb.formats.sampling import sampler
from tokwb.formats.shards import find_arrays
from tokwb.lm.id_blocks import IdBlock, Ids as Ids, piece_sizes, stored_blocks
from tokwb.lm.models.sizes import Size, shown_bytes
from tokwb.runtime.progress import Progress, silent
from tokwb.runtime.threads import batches_of_size
from tokwb.tokenizer.protocol import Tokenizer, flattened
from tokwb.tokenizer.sampling import Sampler

_CHANCE_OVERLAP = 0.01
_MOST_OVERLAP = 0.5
_MOST_SENT_BYTES = 2**28
"""A worker is sent a sample of up to this size, and draws a larger one itself."""


@contextmanager
def warning_once() -> Iterator[None]:
    """Text is read many times, so let each warning through only the first time."""
    show, seen = warnings.showwarning, set[str]()

    def show_if_new(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            show(message, *details, **more)

    warnings.showwarning = show_if_new
    try:
        yield
    finally:
        warnings.showwarning = show


def document_sizes(documents: list[str]) -> Ids:
    return np.fromiter((len(document.encode()) + 1 for document in documents), np.int64)


def decontaminated(heldout: list[Any], is_seen: Any, overlap: float, first: str) -> list[Any]:
    """Leave out the held-out texts that training has seen, if there are more than by chance."""
    if overlap < _CHANCE_OVERLAP:
        return heldout
    cause = f"{overlap:.0%} of the held-out text is also in the training text, first {first}"
    if overlap > _MOST_OVERLAP:
        raise TokwbError(
            f"{cause}, which rewards memorization; hold out documents that `train=` does not have"
        )
    warn(f"{cause}, and is left out of the scores; hold out other documents to score more text")
    return list(compress(heldout, ~is_seen))


@dataclass(frozen=True)
class TrainingText:
    """Files that can be read again and again, here or by a worker."""

    files: tuple[str, ...]
    reading: ReadOptions
    arrays: tuple[str, ...] = ()
    """The files, if they hold ids."""
    _samples: dict[int, TextSample] = field(default_factory=dict, compare=False, repr=False)
    """By budget. Drawing one may mean decompressing the whole corpus, so it is done once."""

    def __getstate__(self) -> dict[str, Any]:
        sent = {budget: it for budget, it in self._samples.items() if budget <= _MOST_SENT_BYTES}
        return vars(self) | {"_samples": sent}

    @classmethod
    def of(cls, paths: Paths, reading: ReadOptions) -> "TrainingText":
        arrays = find_arrays(files := path_list(paths))
        if arrays and reading.has_globs:
            raise TokwbError("`include=` and `exclude=` choose text; name shards with a pattern")
        for file in files:
            is_pipe = os.path.exists(file) and not (os.path.isfile(file) or os.path.isdir(file))
            if is_pipe or file == STANDARD_INPUT:
                raise TokwbError(
                    f"{display_name(file)} can be read only once, and training may read its text "
                    "several times; save it to a file"
                )
        files = [os.path.abspath(it) if os.path.exists(it) else it for it in arrays or files]
        return cls(tuple(files), reading, tuple(files) if arrays else ())

    def sample(self, budget: int, progress: Progress = silent) -> TextSample:
        """All the text, or `budget` bytes from all over it."""
        if self.arrays:
            raise TokwbError("arrays of ids hold one split by one tokenizer; give the text itself")
        whole = (it for most, it in self._samples.items() if it.size < most and it.size <= budget)
        if budget not in self._samples:
            self._samples[budget] = next(whole, None) or self._draw(budget, progress)
        return self._samples[budget]

    def held_bytes(self, budget: int, progress: Progress = silent) -> int:
        """How much of `budget` the text fills without being read twice."""
        return min(budget, self.sample(budget, progress).size)

    def default_bytes(self, size: Size, progress: Progress = silent) -> int:
        """How much a run reads unless told."""
        return self.held_bytes(size.most_bytes, progress)

    def checksum(self, budget: int, progress: Progress) -> str:
        return str(Checksum(document for _, document in self.sample(budget, progress)))

    def _draw(self, budget: int, progress: Progress) -> TextSample:
        return sample_text(self.files, self.reading, budget, progress)


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """All that decides the batches of a run: the text, how much of it, and how it is split."""

    tokenizer: Tokenizer
    text: TrainingText
    size: Size
    train_bytes: int | None = None
    seed: int = 0
    temperature: float | None = None
    dropout: float | None = None
    holds_out: bool = False
    """Whether a few examples are kept from training, to show what it has learned."""

    @property
    def most_bytes(self) -> int:
        """How much text the run reads, if there is enough or `train_bytes` has it repeated."""
        return self.train_bytes or self.size.most_bytes

    def sampler(self) -> Sampler | None:
        if self.temperature is None and self.dropout is None:
            return None
        return sampler(
            self.tokenizer, temperature=self.temperature, dropout=self.dropout, seed=self.seed
        )

    def blocks(self, sampler: Sampler | None, budget: int, progress: Progress) -> Iterator[IdBlock]:
        """The ids of a sample of `budget` bytes, in a split drawn by `sampler` if there is one."""
        if self.text.arrays and sampler is None:
            yield from stored_blocks(self.text.arrays, self.tokenizer, budget)
            return
        documents = (document for _, document in self.text.sample(budget, progress))
        is_chat, threads = bool(self.text.reading.templates), torch.get_num_threads()
        for batch in batches_of_size(documents, BATCH_CHARACTERS, len):
            if sampler is None:
                flat = self.tokenizer.encode_flat(batch, allow_special=is_chat, threads=threads)
            else:
                flat = flattened([sampler.encode(text, allow_special=is_chat) for text in batch])
            yield IdBlock(*flat, document_sizes(batch))


class Batches(Sequence[list[Any]]):
    """The examples of each step of a run."""

    tokenizer: Tokenizer
    size: Size
    counts: Ids
    """How often each id of the network's vocabulary is to be predicted."""
    text_bytes: int
    """The bytes of one pass over the text."""
    bytes: int
    tokens: int
    """Of all steps together."""
    context: int
    """The mean number of tokens in a text that the network reads."""
    heldout: list[Any]
    """Examples of which no step reads any part."""
    checksum: str

    def _check_enough(self, train_bytes: int | None) -> None:
        least = self.size.step_bytes
        if min(self.text_bytes, train_bytes or least) >= least:
            return
        step = f"one step of `size='{self.size.name}'` takes {shown_bytes(least)}"
        if train_bytes is not None and train_bytes < least:
            raise TokwbError(f"`train_bytes=` is too small: {step}, and a run needs hundreds")
        raise TokwbError(
            f"the corpus is too small: it has {shown_bytes(self.text_bytes)} of text, and {step}; "
            "give megabytes"
        )

    def _held_out(self, run: TrainingData, examples: int) -> Ids:
        """The numbers of some evenly spaced examples: 1%, but 8 to 512, unless text is short."""
        spare = min(examples // 10, examples - self.size.windows_per_step)
        count = max(0, min(max(8, examples // 100), 512, spare)) * run.holds_out
        return (2 * np.arange(count) + 1) * examples // (2 * count or 1)


class Windows(Batches):
    """The batches of a run: windows of tokens that cover the same bytes, whatever the tokenizer.

    Documents are laid end to end, each after a separator that stands for a line end. Window i holds
    the tokens that end within bytes (i W, (i + 1) W]. So every tokenizer has as many windows, and
    with one seed they fill the same steps. The ids lie in a temporary file, to save memory.

    `windows[step]` is a list of arrays. Each starts with the token before the window, so that
    `window[:-1]` are the inputs of a causal network and `window[1:]` its targets.
    """

    def __init__(
        self, run: TrainingData, separators: Sequence[int], vocab_size: int, progress: Progress
    ) -> None:
        """Encode the run's text, again and again if it holds less than its `train_bytes`."""
        self.tokenizer, self.size, self.vocab_size = run.tokenizer, run.size, vocab_size
        # A template ends its own conversations, and may start them with the separator too.
        self._is_chat = bool(run.text.reading.templates)
        self._separators = separators[-1:] if self._is_chat else separators
        self._piece_sizes = piece_sizes(run.tokenizer)
        self._checksum, self._ends = Checksum(), [np.ones(1, np.int64)]
        self._bytes_written, self._tokens_written = 0, 1
        self.counts = np.zeros(vocab_size, np.int64)
        self.text_bytes = 0
        with TemporaryFile() as file:
            dtype, sampler = id_type(vocab_size), run.sampler()
            file.write(np.array(separators[-1:], dtype).data)
            while not self.text_bytes or (run.train_bytes or 0) > self._bytes_written:
                for block in run.blocks(sampler, run.most_bytes, progress):
                    file.write(self._add(block).astype(dtype).data)
                    progress("Encoding", self._bytes_written, run.train_bytes)
                self.text_bytes = self.text_bytes or self._bytes_written
                self._check_enough(run.train_bytes)
            file.flush()
            self._ids: Any = np.memmap(file, dtype, "r")
        self._bounds = np.concatenate(self._ends)
        held = self._held_out(run, self.text_bytes // run.size.window_bytes)
        self._order, self.heldout = self._shuffled(run, held), list(map(self._window, held))
        lengths = np.diff(self._bounds)[self._order]
        self.bytes, self.tokens = lengths.size * run.size.window_bytes, int(lengths.sum())
        self.context, self.longest = max(2, round(lengths.mean())), int(lengths.max())
        self.checksum = str(self._checksum)

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, step: Any) -> Any:
        return list(map(self._window, self._order[step]))

    def _add(self, block: IdBlock) -> Ids:
        """Note where the windows that end in this block do, and return its ids with separators."""
        if self._is_chat:
            block = block.without_first(self._separators[0])
        starts, marks = block.offsets[:-1], len(self._separators)
        places = np.repeat(starts, marks)
        ids: Ids = np.insert(block.ids, places, np.tile(self._separators, len(starts)))
        reach = np.cumsum(np.insert(self._piece_sizes[block.ids], places, 1))
        # A normaliser or an added space changes a document's length, so stretch each to its own.
        last_tokens = block.offsets[1:] + marks * np.arange(1, len(starts) + 1) - 1
        document_ends = self._bytes_written + np.cumsum(np.append(0, block.sizes))
        token_ends = np.interp(reach, np.append(0, reach[last_tokens]), document_ends)
        width = self.size.window_bytes
        cuts = np.arange(document_ends[0] // width + 1, document_ends[-1] // width + 1) * width
        self._ends.append(self._tokens_written + np.searchsorted(token_ends, cuts, side="right"))
        self._bytes_written = int(document_ends[-1])
        self._tokens_written += len(ids)
        self.counts += np.bincount(ids, minlength=len(self.counts))
        self._checksum.add_bytes(ids.astype("<i4").tobytes())
        return ids

    def _window(self, number: int) -> Ids:
        return np.array(self._ids[self._bounds[number] - 1 : self._bounds[number + 1]], np.int64)

    def _shuffled(self, run: TrainingData, held: Ids) -> Ids:
        """A row of windows for each step. A pass over the text ends before the next begins."""
        count, width = len(self._bounds) - 1, self.size.window_bytes
        passes, starts = np.divmod(np.arange(count) * width, self.text_bytes)
        order = np.argsort(passes + np.random.RandomState(run.seed).random_sample(count))
        # A later pass is cut in other places, so its windows may overlap two of the first.
        is_held = np.isin(starts // width, held) | np.isin(-(-starts // width), held)
        order = order[~is_held[order]][: run.most_bytes // width]
        per_step = self.size.windows_per_step
        return order[: len(order) - len(order) % per_step].reshape(-1, per_step)
