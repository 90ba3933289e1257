"""The new embeddings: which rows are kept, what the others start from, and writing them.

Only tensors that are indexed by ids change. All others stay as they are, in their precision.
"""

import copy
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from tokwb.formats.json_files import dump, read_json
from tokwb.formats.libraries import library_errors
from tokwb.lm.networks import (
    CONFIG_FILE,
    INDEX_FILE,
    WEIGHTS_FILE,
    position_padding,
    saved_class,
    weight_files,
)
from tokwb.lm.records import HeldOut
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

_SPELLING_KINDS = (Kind.BYTE, Kind.TEXT)
_LEAST_ALIGNMENT, _MOST_ALIGNMENT = 8, 128
"""Embedding tables are padded to a multiple of a power of two between these, for speed."""


class PieceMap:
    """How the ids, and so the rows of a network's tables, go from `old` to `new`."""

    def __init__(self, old: Tokenizer, new: Tokenizer, old_rows: int) -> None:
        self.old, self.new, self.old_rows = old, new, old_rows
        self.vocab_size = self.rows = new.vocab_size
        """The new tokenizer's pieces with any tokens that it gains, and the new tables' rows."""
        self.old_ids = _shared_pieces(old, new)
        """For each new id that stands for an old one."""
        self.new_ids = {was: id_ for id_, was in sorted(self.old_ids.items(), reverse=True)}
        known = _spelling_pieces(old)
        self.splits = {
            id_: split
            for id_, piece in enumerate(new.vocabulary.pieces)
            if id_ not in self.old_ids and new.vocabulary.kinds[id_] in _SPELLING_KINDS
            if (split := _spell(piece, old, known))
        }
        """For each other new id, the old ids that its rows start from."""

    def link(self, new_id: int, old_id: int) -> None:
        """Let a token of the new tokenizer, or one that it has gained, stand for an old one."""
        self.old_ids[new_id], self.new_ids[old_id] = old_id, new_id
        self.splits.pop(new_id, None)
        self.vocab_size = self.rows = max(self.vocab_size, new_id + 1)

    def pad(self, named_ids: Iterable[int]) -> None:
        """Keep spare rows after the last piece, if the old tables had any.

        They stay as aligned as they were. Rows that a setting names, or that align nothing, may be
        in use, and all follow the last piece as before.
        """
        spare = range(self.old.vocab_size, self.old_rows)
        if not spare:
            return
        alignment = math.gcd(self.old_rows, _MOST_ALIGNMENT)
        in_use = alignment < _LEAST_ALIGNMENT or any(id_ in spare for id_ in named_ids)
        needed = self.vocab_size + len(spare) * in_use
        if alignment < _LEAST_ALIGNMENT:
            self.rows = needed
        elif spare.start <= needed <= spare.stop:
            self.rows = self.old_rows
        else:
            self.rows = math.ceil(needed / alignment) * alignment
        self.new_ids |= dict(zip(spare, range(self.vocab_size, self.rows), strict=False))

    def kept_rows(self) -> dict[int, int]:
        """`old_ids` without the added tokens that the old tables had no row for."""
        return {new: old for new, old in self.old_ids.items() if old < self.old_rows}

    def respell(self, old_ids: list[int]) -> list[int]:
        """The new ids of the text that `old_ids` spell, or nothing if it cannot be spelled."""
        if all(id_ in self.new_ids for id_ in old_ids):
            return [self.new_ids[id_] for id_ in old_ids]
        text = b"".join(map(self.old.piece_bytes, old_ids))
        return _spell(text, self.new, _spelling_pieces(self.new))

    def new_table(self, table: Tensor) -> Tensor:
        """Turn a table with a row, or a bias, for each old id into one for the new ids."""
        is_bias = table[0].numel() == 1
        used, spare = table[: self.old.vocab_size], table[self.old.vocab_size :]
        mean = used.mean(0, dtype=torch.float32).to(table.dtype)
        new = mean.expand(self.rows, *table.shape[1:]).clone()
        kept = self.kept_rows()
        new[list(kept)] = table[list(kept.values())]
        for id_, split in self.splits.items():
            if parts := [part for part in split if part < len(table)]:
                # A piece is no likelier than the rarest of its parts.
                new[id_] = table[parts].min() if is_bias else table[parts].float().mean(0)
        if padding := self.rows - self.vocab_size:  # training has made these rows unlikely
            new[-padding:] = spare[torch.arange(padding) % len(spare)]
        return new


@dataclass(frozen=True)
class LearnedRows:
    ids: list[int]
    """In the new tokenizer."""
    inputs: Tensor
    outputs: Tensor | None
    """Of a causal network. They differ from the inputs, so its tables can no longer be tied."""
    before: HeldOut
    after: HeldOut
    train_bytes: int


def _shared_pieces(old: Tokenizer, new: Tokenizer) -> dict[int, int]:
    """The old id of each new piece that the old tokenizer has too."""
    old_keys, new_keys = (
        list(zip(tokenizer.vocabulary.pieces, tokenizer.vocabulary.kinds, strict=True))
        for tokenizer in (old, new)
    )
    exact = {key: id_ for id_, key in enumerate(old_keys)}
    # One model's byte is another's text, and one's special token another's unknown token.
    loose = {(piece, kind in _SPELLING_KINDS): id_ for (piece, kind), id_ in exact.items()}
    unknown = next(iter(old.vocabulary.ids_of_kind(Kind.UNKNOWN).values()), None)
    shared = {}
    for id_, (piece, kind) in enumerate(new_keys):
        if old_keys[id_ : id_ + 1] == [(piece, kind)]:  # of two equal pieces, each keeps its row
            shared[id_] = id_
        elif (key := (piece, kind in _SPELLING_KINDS)) in loose:
            shared[id_] = exact.get((piece, kind), loose[key])
        elif kind is Kind.UNKNOWN and unknown is not None:
            shared[id_] = unknown
    return shared


def _spelling_pieces(tokenizer: Tokenizer) -> dict[bytes, int]:
    vocabulary = tokenizer.vocabulary
    return vocabulary.ids_of_kind(Kind.BYTE) | vocabulary.ids_of_kind(Kind.TEXT)


def _spell(text: bytes, tokenizer: Tokenizer, known: Mapping[bytes, int]) -> list[int]:
    """How `tokenizer` spells another's piece, or nothing if it cannot."""
    vocabulary = tokenizer.vocabulary
    encoded = tokenizer.encode(text.decode(), prefix_space=False) if is_utf8(text) else []
    encoded = [part for part in encoded if vocabulary.kinds[part] in _SPELLING_KINDS]
    # Part of a character is not text, and a normaliser may spell text in other letters.
    is_exact = b"".join(vocabulary.pieces[part] for part in encoded) == text
    return encoded if is_exact else _longest_matches(text, known) or encoded


def _longest_matches(piece: bytes, known: Mapping[bytes, int]) -> list[int]:
    """The piece as the longest known pieces from the left, or nothing if they do not cover it."""
    split = []
    while piece:
        length = next((n for n in range(len(piece), 0, -1) if piece[:n] in known), 0)
        if not length:
            return []
        split.append(known[piece[:length]])
        piece = piece[length:]
    return split


def rewrite_weights(name: str, config: Any, source: str, draft: str, pieces: PieceMap) -> None:
    """Write each file of weights with new embeddings, output layers and output biases."""
    shift = position_shift(name, config, pieces)
    shapes = _shapes_with_one_more_row(name, config, pieces.old_rows)

    def changes(key: str, tensor: Tensor) -> Iterator[tuple[str, Tensor]]:
        if shift and key.endswith("embeddings.position_embeddings.weight"):
            yield key, tensor[torch.arange(-shift, len(tensor)).clamp(min=0)]
        elif (axis := _id_axis(key, tensor, shapes, pieces.old_rows)) is not None:
            yield key, pieces.new_table(tensor.movedim(axis, 0)).movedim(0, axis).contiguous()

    _write_shards(name, source, draft, changes)


def write_learned(name: str, model: Any, draft: str, pieces: PieceMap, rows: LearnedRows) -> None:
    """Put learned rows into the copy of `model`. A tied output layer gets a table of its own.

    transformers renames weights as it loads them, so a stored table is known by its values.
    """
    embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
    names = {module: f"{prefix}.weight" for prefix, module in model.named_modules()}
    new_ids, old_ids = map(list, zip(*pieces.kept_rows().items(), strict=True))
    tables = {embedding: rows.inputs} | ({} if rows.outputs is None else {head: rows.outputs})
    unties = rows.outputs is not None and head.weight is embedding.weight

    def changes(key: str, stored: Tensor) -> Iterator[tuple[str, Tensor]]:
        for module, learned in tables.items():
            if stored.shape == (pieces.rows, learned.shape[1]) and torch.equal(
                stored[new_ids].float(), module.weight[old_ids].cpu()
            ):
                is_renamed = unties and (module is head or key == names[head])
                table = stored.index_put((torch.tensor(rows.ids),), learned.to(stored.dtype))
                yield names[module] if is_renamed else key, table

    _write_shards(name, draft, draft, changes)
    if unties:
        config = read_json(Path(draft, CONFIG_FILE))
        for part in (config, config.get("text_config") or {}):
            part["tie_word_embeddings"] = False
        Path(draft, CONFIG_FILE).write_bytes(dump(config))


def _write_shards(
    name: str, source: str, draft: str, changes: Callable[[str, Tensor], Iterable[Any]]
) -> None:
    """Give `draft` the weights of `source`, with the named tensors that `changes` gives for each.

    A file that is in `draft` already is written again only if it changes.
    """
    places, total_size = dict[str, str](), 0
    for file in (files := weight_files(name, source)):
        with library_errors(f"cannot read {file}"):
            tensors = load_file(os.path.join(source, file))
        tensors |= (changed := dict(new for old in tensors.items() for new in changes(*old)))
        places |= dict.fromkeys(tensors, file)
        total_size += sum(tensor.nbytes for tensor in tensors.values())
        if changed or source != draft:
            with library_errors(f"cannot write {file}"):
                save_file(tensors, os.path.join(draft, file), {"format": "pt"})
    if files != [WEIGHTS_FILE]:
        index = {"metadata": {"total_size": total_size}, "weight_map": places}
        Path(draft, INDEX_FILE).write_bytes(dump(index))


def is_size(key: Any) -> bool:
    """Whether a setting of this name may be the number of pieces."""
    return "vocab_size" in str(key) and "type_" not in key


def position_shift(name: str, config: Any, pieces: PieceMap) -> int:
    """How far the padding id moves, if the network counts positions from it as RoBERTa does."""
    pad = position_padding(_without_weights(name, config))
    return 0 if pad is None else pieces.new_ids.get(pad, pad) - pad


def _without_weights(name: str, config: Any) -> Any:
    with torch.device("meta"):
        return saved_class(name, config)(copy.deepcopy(config))


def _shapes_with_one_more_row(name: str, config: Any, rows: int) -> dict[str, set[torch.Size]]:
    """The weights' shapes if the network had one more piece, under each ending of their names.

    transformers renames weights as it loads them, so a stored name may only end like the class's.
    """

    def grown(settings: dict[str, Any]) -> dict[str, Any]:
        sizes = [key for key, value in settings.items() if is_size(key) and value == rows]
        parts = {key: grown(part) for key, part in settings.items() if isinstance(part, dict)}
        return settings | parts | dict.fromkeys(sizes, rows + 1)

    config = type(config).from_dict(grown(config.to_dict()))
    shapes = defaultdict(set)
    for key, weight in _without_weights(name, config).state_dict().items():
        for suffix in _suffixes(key):
            shapes[suffix].add(weight.shape)
    return shapes


def _suffixes(key: str) -> list[str]:
    """`a.b` gives `a.b` and `b`."""
    parts = key.split(".")
    return [".".join(parts[start:]) for start in range(len(parts))]


def _id_axis(key: str, tensor: Tensor, shapes: dict[str, set[torch.Size]], rows: int) -> int | None:
    """The axis that is indexed by ids: one that has `rows`, and grows with the vocabulary."""
    grown = next((shapes[suffix] for suffix in _suffixes(key) if suffix in shapes), set())
    for axis, length in enumerate(tensor.shape):
        longer = (*tensor.shape[:axis], rows + 1, *tensor.shape[axis + 1 :])
        if length == rows and (longer in grown or not grown):
            return axis
    return None
