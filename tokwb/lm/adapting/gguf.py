"""Adapt a GGUF file: another tokenizer, new tables for its ids, and all other tensors as they are.

Nothing here depends on the architecture, as llama.cpp names these tables alike in all of them.
"""

import io
import math
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import redirect_stderr
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM, GgufConfig

from tokwb.errors import TokwbError, warn
from tokwb.formats.gguf.header import (
    ARCHITECTURE,
    NAME,
    TEMPLATE,
    TOKENIZER,
    Entry,
    GgufHeader,
    Tensor,
    TokenType,
    gguf_package,
    read_header,
    write_file,
)
from tokwb.formats.gguf.quantizing import quantize
from tokwb.formats.gguf.reader import ID_KEYS, GgufVocabulary
from tokwb.formats.gguf.writer import entries_of, export_of
from tokwb.formats.libraries import library_errors
from tokwb.formats.table import GGUF, ModelFile, format_of_suffix
from tokwb.formats.verification import check_export
from tokwb.lm.adapting.embeddings import LearnedRows, PieceMap
from tokwb.lm.adapting.learning import Lesson, learn_rows
from tokwb.lm.networks import Network, load_model
from tokwb.runtime.files import StrPath, check_output, write_whole
from tokwb.tokenizer.protocol import Tokenizer

_TABLE = re.compile(
    r"(per_layer_)?token_embd\.weight|output\.(weight|bias)"
    r"|.*\.nextn\.(embed_tokens|shared_head_head)\.weight"
)
_ID_KEY = re.compile(r".*_token_id|.*\.suppress_tokens")
_VOCABULARY_KEY = re.compile(
    r"tokenizer\.huggingface\.json|tokenizer\.ggml\.(model|pre|tokens|token_type|scores|merges"
    r"|add_space_prefix|remove_extra_whitespaces|precompiled_charsmap|normalizer\..*)"
)
_MARKER_TYPES = (TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN)
_INPUTS, _OUTPUTS = "token_embd.weight", "output.weight"
_ROWS_AT_ONCE = 1024


def is_gguf_job(name: str, output: StrPath) -> bool:
    """Whether the model is a GGUF file. The output must be of the same kind."""
    is_gguf = os.path.isfile(name) and GGUF.recognizes(ModelFile(name, name))
    if is_gguf and format_of_suffix(output) is not GGUF:
        raise TokwbError(f"a GGUF file is adapted to another; end {output} with .gguf")
    if not is_gguf and format_of_suffix(output) is GGUF:
        raise TokwbError(
            f"no GGUF file is named {name}, and {output} can only be made from one. A transformers "
            "model is adapted to a folder, which llama.cpp's converter takes as the guide shows"
        )
    return bool(is_gguf)


def check_gguf_output(output: StrPath, inputs: Iterable[object], *, overwrite: bool) -> None:
    check_output(output, inputs)
    if os.path.exists(output) and not overwrite:
        raise TokwbError(
            f"{output} exists already; choose another output, or give `overwrite=True`"
        )


def adapt_file(
    name: str, new: Tokenizer, output: StrPath, lesson: Lesson | None
) -> tuple[PieceMap, int, int, LearnedRows | None]:
    """Write the copy. Returns the new ids, parameters before and after, and what was learned."""
    with open(name, "rb") as file:
        source = read_header(file)
    old = GgufVocabulary(source)
    if source.get("split.count", int, 1) > 1:
        raise TokwbError("it is one of several parts; join them with llama-gguf-split")
    if not (tables := _tables(source, old.rows)):
        raise TokwbError(
            f"it has no embeddings for its {old.rows:,} tokens; give a file with the weights, or "
            "write a vocabulary alone with tokwb convert"
        )
    data = _mapped_tensors(name, source)
    pieces = PieceMap(old.tokenizer(name), new, old.rows)
    header = GgufHeader(_fitted_entries(old, pieces), dict(source.tensors))
    learned, rows = None, {}
    if lesson:
        learned = learn_rows(_load_causal(name, source, pieces.old), pieces, lesson)
        for key, values in {_INPUTS: learned.inputs, _OUTPUTS: learned.outputs}.items():
            rows[key] = dict(zip(learned.ids, np.asarray(values), strict=True))
        if _OUTPUTS not in tables:  # the two now differ, so they cannot stay tied
            header.tensors[_OUTPUTS], data[_OUTPUTS] = source.tensors[_INPUTS], data[_INPUTS]
            tables.append(_OUTPUTS)
    for key in tables:
        table = _new_table(header.tensors[key], data[key], pieces, rows.get(key, {}))
        header.tensors[key], data[key] = table
    with write_whole(output) as draft:
        write_file(draft.name, header, data)
    before, after = (sum(math.prod(t.shape) for t in h.tensors.values()) for h in (source, header))
    return pieces, before, after, learned


def _tables(header: GgufHeader, rows: int) -> list[str]:
    """The tensors with a row for each id. Another size, such as the width, may equal that count."""
    sizes = [entry.value for key, entry in header.entries.items() if "vocab_size" not in key]
    return [
        name
        for name, tensor in header.tensors.items()
        if tensor.shape[:1] == (rows,)
        if _TABLE.fullmatch(name) or not ("blk." in name or rows in sizes)
    ]


def _mapped_tensors(path: str, header: GgufHeader) -> dict[str, Any]:
    """The bytes of each tensor, which stay on disk until they are copied."""
    content, sizes, data = np.memmap(path, mode="r"), gguf_package().GGML_QUANT_SIZES, {}
    for name, (shape, type_, start) in header.tensors.items():
        if type_ not in sizes:
            raise TokwbError(f"its tensor {name!r:.80} has the unknown type {type_}; upgrade gguf")
        block_values, block_bytes = sizes[type_]
        end = start + math.prod(shape) // block_values * block_bytes
        if end > len(content):
            raise TokwbError(f"it is cut off at the tensor {name!r:.80}; download or copy it again")
        data[name] = content[start:end]
    return data


def _load_causal(path: str, header: GgufHeader, tokenizer: Tokenizer) -> Network:
    """The file in transformers, if rows that are learned there mean the same in llama.cpp."""
    gguf, architecture = gguf_package(), header.get(ARCHITECTURE, str)
    remedy = "leave out the text, and new pieces start from their old split"
    tensors = {gguf.MODEL_ARCH_NAMES[kind]: known for kind, known in gguf.MODEL_TENSORS.items()}
    if gguf.MODEL_TENSOR.OUTPUT not in tensors.get(architecture, ()):
        raise TokwbError(
            "learned rows need an output layer of their own, and the gguf package knows none for "
            f"the architecture {architecture!r:.80}; {remedy}"
        )
    # A bare name would be looked for in the working folder first.
    file, dense = os.path.abspath(path), GgufConfig(dequantize=True)
    settings: dict[str, Any] = {"gguf_file": file, "quantization_config": dense}
    failure = f"to learn rows, transformers must load the file ({remedy})"
    with library_errors(failure), redirect_stderr(io.StringIO()):  # it draws a bar, whatever is set
        model, missing = load_model(
            path, os.path.dirname(file), None, AutoModelForCausalLM, **settings
        )
    is_tied = model.get_input_embeddings().weight is model.get_output_embeddings().weight
    if missing or is_tied == (_OUTPUTS in header.tensors):
        raise TokwbError(f"transformers loads other weights than the file's; {remedy}")
    return Network(name=path, model=model.eval(), tokenizer=tokenizer, folder=path)


# The metadata.


def _fitted_entries(old: GgufVocabulary, pieces: PieceMap) -> dict[str, Entry]:
    """The model's metadata, with the new vocabulary and with every id in it renumbered."""
    new = entries_of(pieces.new)
    name = Entry.of(old.header.get(NAME, str, ""))  # llama.cpp treats one model's tokens apart
    export = export_of(pieces.new, GgufHeader(new | {NAME: name}), None)
    check_export(pieces.new, export, None)
    for limit in export.limits:
        if limit.is_loss:
            warn(limit.statement.removesuffix("."))
    has_template = TEMPLATE in new
    kept = {
        key: entry
        for key, entry in old.header.entries.items()
        if not _VOCABULARY_KEY.fullmatch(key) and not (has_template and key.startswith(TEMPLATE))
    }
    # What the file left to llama.cpp's defaults must not change with the kind of tokenizer.
    kept = {ID_KEYS[role]: Entry.of(id_) for role, id_ in old.ids.items()} | kept
    kept |= {f"{TOKENIZER}add_{role}_token": Entry.of(old.adds(role)) for role in ("bos", "eos")}
    if ID_KEYS["unk"] in new:
        kept.pop(ID_KEYS["unk"], None)
    named = {key: entry.value for key, entry in kept.items() if _ID_KEY.fullmatch(key)}
    _match_special_tokens(old, pieces, new, named, has_template)
    for key, value in named.items():
        if isinstance(value, list):
            renumbered = [pieces.new_ids[id_] for id_ in value if id_ in pieces.new_ids]
            kept[key] = kept[key]._replace(value=renumbered)
        elif value in pieces.new_ids:
            kept[key] = kept[key]._replace(value=pieces.new_ids[value])
        elif value in range(len(old.tokens)):
            raise TokwbError(
                f"the new tokenizer lacks {old.tokens[value]!r}, which is the model's {key}"
            )
    for key, entry in kept.items():
        if "vocab_size" in key and entry.value in (old.rows, len(old.tokens)):
            size = pieces.rows if entry.value == old.rows else pieces.vocab_size
            kept[key] = entry._replace(value=size)
    if has_template and ID_KEYS["eos"] in new:  # its turns end with its own token
        kept[ID_KEYS["eos"]] = new[ID_KEYS["eos"]]
    return kept | {key: entry for key, entry in new.items() if key not in kept}


def _match_special_tokens(
    old: GgufVocabulary,
    pieces: PieceMap,
    new: Mapping[str, Entry],
    named: Mapping[str, Any],
    has_template: bool,
) -> None:
    """Give `new` each token that the model's metadata or template names, and then the fillers."""
    tokens, types = new[TOKENIZER + "tokens"].value, new[TOKENIZER + "token_type"].value
    # A converter may have made a control token of one that is only an added token in its folder.
    ids = {token: id_ for id_, token in enumerate(tokens)}
    markers = [id_ for id_, type_ in enumerate(old.types) if type_ in _MARKER_TYPES]
    for id_ in markers:
        if id_ not in pieces.new_ids and old.tokens[id_] in ids:
            pieces.link(ids[old.tokens[id_]], id_)
    for role in ("eos", "bos", "pad"):  # a token of another spelling takes over the role's rows
        own, was = pieces.new.vocabulary.roles.get(role), old.ids.get(role)
        if own is not None and was is not None and own not in pieces.old_ids:
            if was in pieces.new_ids:
                pieces.splits[own] = [was]
            else:
                pieces.link(own, was)
    templates = (entry for key, entry in old.header.entries.items() if key.startswith(TEMPLATE))
    text = "" if has_template else "".join(str(entry.value) for entry in templates)
    named_ids = [id_ for id_ in named.values() if type(id_) is int]
    for id_ in markers:
        if id_ in named_ids or (old.tokens[id_].strip() and old.tokens[id_] in text):
            if id_ not in pieces.new_ids:
                pieces.link(len(tokens), id_)
                tokens.append(old.tokens[id_])
                types.append(int(old.types[id_]))
            elif types[pieces.new_ids[id_]] == TokenType.NORMAL:
                types[pieces.new_ids[id_]] = TokenType.CONTROL.value
    pieces.pad(named_ids)
    fillers = range(pieces.vocab_size, pieces.rows)
    tokens += [f"[PAD{id_}]" for id_ in fillers]
    types += [TokenType.UNUSED.value] * len(fillers)
    if scores := new.get(TOKENIZER + "scores"):
        scores.value.extend([0.0] * (pieces.rows - len(scores.value)))


# The tables.


def _new_table(
    tensor: Tensor, content: Any, pieces: PieceMap, learned: Mapping[int, Any]
) -> tuple[Tensor, Any]:
    """`PieceMap.new_table` for stored rows: those that are kept are copied, never rounded again."""
    gguf = gguf_package()
    type_ = gguf.GGMLQuantizationType(tensor.type)
    old = np.asarray(content).reshape(pieces.old_rows, -1)
    kept, spare = pieces.kept_rows(), range(pieces.old.vocab_size, pieces.old_rows)
    kept |= {
        id_: spare[at % len(spare)] for at, id_ in enumerate(range(pieces.vocab_size, pieces.rows))
    }
    table = np.zeros((pieces.rows, old.shape[1]), np.uint8)
    table[list(kept)] = old[list(kept.values())]
    tensor = tensor._replace(shape=(pieces.rows, *tensor.shape[1:]))
    if not (added := sorted(set(range(pieces.rows)) - kept.keys())):
        return tensor, table
    rows = dict(learned)
    pool = np.min if len(tensor.shape) == 1 else np.mean  # as for a bias in a folder
    for id_ in pieces.splits.keys() - rows.keys():
        rows[id_] = pool(gguf.dequantize(old[pieces.splits[id_]], type_), 0)
    if others := set(added) - rows.keys():
        parts = np.array_split(old[: spare.start], math.ceil(pieces.old_rows / _ROWS_AT_ONCE))
        total = sum(gguf.dequantize(part, type_).sum(0) for part in parts)
        rows |= dict.fromkeys(others, total / len(old[: spare.start]))
    values = np.stack([rows[id_] for id_ in added])
    try:
        table[added] = quantize(values, type_)
    except NotImplementedError:
        table = gguf.dequantize(table, type_)
        table[added] = values
        tensor = tensor._replace(type=gguf.GGMLQuantizationType.F32)
    return tensor, table
