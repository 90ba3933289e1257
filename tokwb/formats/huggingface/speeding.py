"""Run a transformers tokenizer on our kernels, with the same results.

Every call that encodes ends in `TokenizersBackend._encode_plus`, and a subclass steps in just
before it. A result's rows all have the same parts: the post-processor's tokens, one or two texts,
and padding. So each column is the values of those parts, repeated by their lengths.
"""

import copy
import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property, partial, reduce
from itertools import accumulate, chain, groupby, pairwise, repeat
from operator import iadd, itemgetter, mul
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np
from tokenizers import Tokenizer as Library, models

from tokwb.errors import TokwbError, import_extra
from tokwb.formats.huggingface.document import exact_unigram, load_library
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.libraries import library_errors

Source = TypeVar("Source")

LEAST_CHARACTERS = 2_000
"""The library encodes these in about the time of a look for changes, with 1,000 added tokens."""
_TEXT_IDS = (2**32 - 2, 2**32 - 1)
"""The ids that stand for the first and second text among a row's parts."""
_COLUMNS = ("token_type_ids", "attention_mask", "special_tokens_mask")
_STRATEGIES = {"padding_strategy", "truncation_strategy"}
_SHAPING = {*_STRATEGIES, "max_length", "pad_to_multiple_of", "padding_side"}
_RETURNS = {f"return_{name}" for name in (*_COLUMNS, "length", "tensors")}
_OWN_OPTIONS = {*_SHAPING, *_RETURNS, "add_special_tokens", "verbose"}
_SNAPSHOTS: "WeakKeyDictionary[Any, _Snapshot]" = WeakKeyDictionary()
"""By tokenizer. As an attribute, a snapshot would be pickled, and change `datasets`' hash."""
_CHECKING = threading.Lock()


def speed_up(tokenizer: Source) -> Source:
    """A copy of a transformers tokenizer that gives the same results, on our kernels."""
    transformers = import_extra("transformers", extra="transformers", purpose="speed_up")
    if not isinstance(tokenizer, transformers.TokenizersBackend):
        raise TokwbError(
            "speed_up takes a transformers tokenizer that runs on `tokenizers`, as most from "
            f"AutoTokenizer do. {type(tokenizer).__name__} is not one; use it as it is"
        )
    with library_errors("speed_up cannot copy the tokenizer"):
        faster: Any = copy.deepcopy(tokenizer)
    if isinstance(model := tokenizer.backend_tokenizer.model, models.Unigram):
        sampling = {"alpha": model.alpha, "nbest_size": model.nbest_size}
        faster.backend_tokenizer.model = exact_unigram(json.loads(model.__getstate__()), **sampling)
    faster.__class__ = _subclass_of(faster.__class__)
    return cast(Source, faster)


@cache
def _subclass_of(source: Any) -> Any:
    """It takes the source's name and module, because `save_pretrained` stores them."""
    from transformers import TokenizersBackend as Base

    if issubclass(source, _SpedUp) or source._convert_encoding is not Base._convert_encoding:
        return source  # it is done already, or makes its columns in a way of its own
    bases = (_SpedUp, Base) if source is Base else (source, _SpedUp, Base)
    # `datasets` hashes the class's members, to which the first pickling would add `__slotnames__`.
    members = {"__module__": source.__module__, "__slotnames__": [], "_source": source}
    return type(source.__name__, bases, members)


def _unpickled(source: type) -> Any:
    """Stored pickles name this function."""
    return object.__new__(_subclass_of(source))


class _SpedUp:
    """Comes after the source's own class, whose methods so still prepare each call."""

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        return _unpickled, (self._source,), self.__getstate__()

    @classmethod
    def from_pretrained(cls: Any, *args: Any, **options: Any) -> Any:
        """transformers would load a subclass in another way than the class itself."""
        return speed_up(cls._source.from_pretrained(*args, **options))

    def _encode_plus(self: Any, text: Any, text_pair: Any = None, **given: Any) -> Any:
        options = {name: value for name, value in given.items() if value is not None}
        asked = {"split_special_tokens": self.split_special_tokens} | options
        is_ours = all(name in _OWN_OPTIONS or not value for name, value in asked.items())
        last = _SNAPSHOTS.get(self)
        least = LEAST_CHARACTERS * (1 + (len(last.added) // 1000 if last else 0))
        # `tokenize` gives no strategies, and needs the library's own result.
        if is_ours and set(options) >= _STRATEGIES and (sides := _sides(text, text_pair, least)):
            with suppress(TokwbError):  # the source then gives its own result, or its own error
                if result := _encode(self, sides, isinstance(text, str), options):
                    return result
        return super()._encode_plus(text, text_pair, **given)  # type: ignore[misc]


def _sides(text: Any, pair: Any, least_characters: int) -> list[Sequence[str]] | None:
    """The first texts, and any second ones. None for short, wrong or unusual input."""
    sides = [text] if pair is None else [text, pair]
    if isinstance(text, str):
        sides = [[side] for side in sides if side != ""] if text else []
    elif not all(isinstance(side, list | tuple) and len(side) == len(text) for side in sides):
        return None
    elif pair is None and all(isinstance(row, list | tuple) and len(row) == 2 for row in text):
        sides = list(zip(*text, strict=True))
    is_text = all(issubclass(kind, str) for kind in set(map(type, chain(*sides))))
    return sides if is_text and sum(map(len, chain(*sides))) >= least_characters else None


def _encode(tokenizer: Any, sides: list[Sequence[str]], is_single: bool, options: Any) -> Any:
    """The result of `_encode_plus`; None if it is left to the source."""
    from transformers import BatchEncoding

    tensors, snapshot = options.get("return_tensors"), _snapshot_of(tokenizer)
    if tensors not in (None, "np", "pt") or not snapshot or not snapshot.kernels:
        return None
    tokenizer.set_truncation_and_padding(stride=0, **{it: options.get(it) for it in _SHAPING})
    batch = _Batch(snapshot, tokenizer._tokenizer, sides, options.get("add_special_tokens", True))
    values, counts, texts = batch.parts(snapshot.kernels)
    lengths = np.sum(counts, axis=0).tolist()
    if tensors and not 0 < min(lengths) == max(lengths):
        return None
    usual = {*_COLUMNS[:2]} & {*tokenizer.model_input_names}
    names = [name for name in _COLUMNS if options.get(f"return_{name}", name in usual)]
    ids = _repeated(values["input_ids"], counts)
    for text_id, text in texts.items():
        ids[ids == text_id] = text
    if tensors:
        data = {"input_ids": ids} | {name: _repeated(values[name], counts) for name in names}
        data = {name: column.reshape(len(lengths), -1) for name, column in data.items()}
    else:
        spans = pairwise(accumulate(lengths, initial=0))
        data = {"input_ids": [ids[start:end].tolist() for start, end in spans]}
        data |= {name: _repeated_as_lists(values[name], counts) for name in names}
        data = {name: rows[0] if is_single else rows for name, rows in data.items()}
    data |= {"length": lengths} if options.get("return_length") else {}
    tokenizer._eventual_warn_about_too_long_sequence(
        range(max(lengths)), options.get("max_length"), options.get("verbose", True)
    )
    return BatchEncoding(data, batch, tensors, n_sequences=len(sides))


class _Snapshot:
    """A tokenizer's backend as it once was, on our kernels and in a library of our own."""

    def __init__(self, backend: Any, state: object) -> None:
        self.state, self.model, self.text = state, backend.model, backend.to_str()
        self.kernels, self.lock = None, threading.Lock()
        self.added = backend.get_added_tokens_decoder()
        # If its normalizer is changed in place, the library goes on matching the old spellings.
        normalize = backend.normalizer.normalize_str if backend.normalizer is not None else str
        added = [item for item in self.added.items() if item[1].normalized]
        if all(backend.id_to_token(id_) == normalize(token.content) for id_, token in added):
            with suppress(TokwbError):
                self.kernels = JsonTokenizer(self.text, "tokenizer", exact_scores=True)

    @cached_property
    def library(self) -> Any:
        return load_library(self.text, exact_scores=True)


def _snapshot_of(tokenizer: Any) -> _Snapshot | None:
    """Take a new one if anything that decides ids has changed. None if we cannot run it."""
    backend = tokenizer.backend_tokenizer
    with _CHECKING, library_errors("it has a step that is written in Python"):
        model, size = backend.model, backend.get_vocab_size(with_added_tokens=False)
        settings = {name: it for name in dir(model) if not callable(it := getattr(model, name))}
        is_random = settings.get("dropout") is not None or settings.get("alpha") is not None
        if is_random or isinstance(model, models.WordLevel):
            return None
        steps = (backend.normalizer.__getstate__(), backend.pre_tokenizer.__getstate__())
        sample = list(map(model.id_to_token, range(0, size, size // 50 + 1)))  # for training anew
        state = (settings, steps, size, sample, backend.get_added_tokens_decoder())
        last = _SNAPSHOTS.get(tokenizer)
        if not (last and last.state == state and _is_same_model(last.model, model, settings)):
            _SNAPSHOTS[tokenizer] = _Snapshot(backend, state)
        return _SNAPSHOTS[tokenizer]


def _is_same_model(old: Any, new: Any, settings: dict[str, Any]) -> bool:
    """Each is a new handle, and reading a model takes long. So see whether a change shows in both.

    The change is undone at once, and is an idle one: no dropout, or one letter more in a word.
    """
    for name in settings.keys() & {"dropout", "nbest_size", "max_input_chars_per_word"}:
        setattr(old, name, 0 if settings[name] is None else settings[name] + 1)
        is_same = bool(getattr(new, name) != settings[name])
        setattr(old, name, settings[name])
        return is_same
    return False


class _Batch(Sequence[Any]):
    """One call. As a sequence it is the library's encodings, worked out when first read."""

    def __init__(self, snapshot: _Snapshot, backend: Any, sides: Any, is_marked: bool) -> None:
        self._snapshot, self._sides, self._is_marked = snapshot, list(map(list, sides)), is_marked
        self._truncation, self._padding = backend.truncation, backend.padding
        self._post_processor = copy.deepcopy(backend.post_processor)

    def parts(self, kernels: JsonTokenizer) -> tuple[dict[str, Any], list[Any], dict[int, Any]]:
        """The parts' values by column; each part's length in every row; the texts' ids, flat."""
        probe = Library(models.WordLevel({"a": _TEXT_IDS[0], "b": _TEXT_IDS[1]}, "a"))
        probe.post_processor = self._post_processor
        row = probe.encode(
            "a", "b" if self._sides[1:] else None, add_special_tokens=self._is_marked
        )
        if any(row.ids.count(id_) != 1 for id_ in _TEXT_IDS[: len(self._sides)]):
            raise TokwbError("the post-processor repeats a text, or leaves it out")
        fields = (row.ids, row.type_ids, row.attention_mask, row.special_tokens_mask)
        parts = list(zip(*fields, strict=True))
        flat = [kernels.encode_flat(side, allow_special=True) for side in self._sides]
        whole = [np.diff(offsets) for _, offsets in flat]
        kept = self._kept(len(parts) - len(flat), *whole)
        is_left = bool(self._truncation and self._truncation["direction"] == "left")
        texts, counts = {}, [np.ones_like(whole[0])] * len(parts)
        for side, (ids, _) in enumerate(flat):
            halves = [kept[side], whole[side] - kept[side]][:: -1 if is_left else 1]
            texts[_TEXT_IDS[side]] = ids[_repeated((not is_left, is_left), halves)]
            counts[row.ids.index(_TEXT_IDS[side])] = kept[side]
        if padding := self._padding:
            multiple, lengths = padding["pad_to_multiple_of"] or 1, np.sum(counts, axis=0)
            width = lengths.max() if padding["length"] is None else padding["length"]
            place = 0 if padding["direction"] == "left" else len(parts)
            parts.insert(place, (padding["pad_id"], padding["pad_type_id"], 0, 1))
            counts.insert(place, np.maximum(0, width + -width % multiple - lengths))
        values = dict(zip(("input_ids", *_COLUMNS), zip(*parts, strict=True), strict=True))
        return values, counts, texts

    def _kept(self, marks: int, first: Any, second: Any = 0) -> tuple[Any, Any]:
        """How many of each text's tokens are left by truncation."""
        if not self._truncation:
            return first, second
        room, strategy = self._truncation["max_length"] - marks, self._truncation["strategy"]
        uncut = {"only_first": second, "only_second": first}.get(strategy, 0)
        if np.any(uncut >= room):
            raise TokwbError("no token would be left of the text that is cut")
        half = (room + (first > second)) // 2  # the longer text gets an odd token
        share = {"only_first": 0, "only_second": first}.get(strategy, half)
        kept = np.minimum(first, np.maximum(room - second, share))
        return kept, np.minimum(second, room - kept)

    @cached_property
    def _encodings(self) -> list[Any]:
        with self._snapshot.lock:
            library = self._snapshot.library
            library.post_processor = self._post_processor
            library.no_truncation()
            library.no_padding()
            if self._truncation:
                library.enable_truncation(**self._truncation)
            if self._padding:
                library.enable_padding(**self._padding)
            rows = zip(*self._sides, strict=True) if len(self._sides) > 1 else self._sides[0]
            return list(library.encode_batch(list(rows), add_special_tokens=self._is_marked))

    def __len__(self) -> int:
        return len(self._sides[0])

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._encodings,)


def _repeated(values: Sequence[int], counts: list[Any]) -> Any:
    """For one row after another, each value as often as its array in `counts` says."""
    return np.tile(values, len(counts[0])).repeat(np.column_stack(counts).ravel())


def _repeated_as_lists(values: Sequence[int], counts: list[Any]) -> list[list[int]]:
    """The same, with a list for each row. This is several times as fast as `tolist`."""
    runs = groupby(zip(values, counts, strict=True), itemgetter(0))
    totals = [(value, np.sum([count for _, count in run], axis=0)) for value, run in runs]
    parts = [map(mul, repeat([value]), total.tolist()) for value, total in totals]
    return list(reduce(partial(map, iadd), parts))
