"""A model's embeddings, read from its safetensors a few rows at a time, without torch.

Such a file has the size of its header in 8 bytes, the header as JSON, and then the tensors. Its own
library cannot give bfloat16 to NumPy.
"""

import json
import os
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokwb.errors import TokwbError, check_range
from tokwb.formats.hub import download, shards
from tokwb.formats.loading import BUNDLED_MODELS, HUB_PREFIX, Model
from tokwb.limits import MAX_EMBEDDING_WIDTH, MAX_MODEL_FILE_BYTES, MAX_VOCAB_SIZE

_INPUT = r"\b(wte|embed_tokens|embed_in|(word|tok)_embeddings|shared|embeddings)\.weight$"
_OUTPUT = r"(\b(lm_head(\.decoder)?|embed_out|predictions\.decoder)|^output)\.weight$"
_EITHER = f"{_INPUT}|{_OUTPUT}"
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_BLOCK_ROWS = 1024


class Embeddings(NamedTuple):
    """A table in a file, with a row for each id."""

    path: str
    offset: int
    dtype: str
    rows: int
    width: int

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """Its rows in order, several at a time."""
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            for start in range(0, self.rows, _BLOCK_ROWS):
                size = min(_BLOCK_ROWS, self.rows - start) * self.width
                values = np.fromfile(file, _STORED_AS[self.dtype], size)
                if len(values) < size:
                    raise TokwbError(f"{self.path} is cut off; fetch it again")
                if self.dtype == "BF16":  # the upper half of a float32
                    values = (values.astype(np.uint32) << 16).view(np.float32)
                yield values.astype(np.float32, copy=False).reshape(-1, self.width)


def find_embeddings(model: Model) -> tuple[Embeddings, Embeddings]:
    """The input and output embeddings beside a tokenizer. If they are tied, it is one table."""
    spec = os.fspath(model) if isinstance(model, str | os.PathLike) else ""
    if spec.startswith(HUB_PREFIX) and not os.path.exists(spec):
        folder = download(spec.removeprefix(HUB_PREFIX), network=True, tensors=_EITHER)
    elif spec and spec not in BUNDLED_MODELS:
        folder = spec if os.path.isdir(spec) else os.path.dirname(spec)
    else:
        raise TokwbError("`weights=True` needs a model's folder or hf:ORG/NAME as `model=`")
    paths = [os.path.join(folder, "model.safetensors")]
    if not os.path.isfile(paths[0]):
        paths = [os.path.join(folder, name) for name in shards(folder, _EITHER)] or paths
    if not (tables := {name: table for path in paths for name, table in _tables(path).items()}):
        raise TokwbError(f"the weights of {spec} have no token embeddings by a usual name")
    if odd := {table.dtype for table in tables.values()} - _STORED_AS.keys():
        raise TokwbError(f"the embeddings of {spec} are {min(odd)}; give unquantized weights")
    for path, offset, _, rows, width in tables.values():
        if type(offset) is not int or not 0 < offset < os.path.getsize(path):
            raise TokwbError(f"{path} is cut off; fetch it again")
        check_range(f"the number of embeddings in {path}", rows, 1, MAX_VOCAB_SIZE)
        check_range(f"the width of the embeddings in {path}", width, 1, MAX_EMBEDDING_WIDTH)
    names = sorted(tables, key=lambda name: not re.search(_INPUT, name))
    inputs, outputs = tables[names[0]], tables[names[-1]]
    is_tied = np.array_equal(next(inputs.blocks()), next(outputs.blocks()))
    return inputs, inputs if is_tied else outputs


def _tables(path: str) -> dict[str, Embeddings]:
    """The embeddings in one file, by name."""
    try:
        with open(path, "rb") as file:
            size = int.from_bytes(file.read(8), "little")
            header = dict(json.loads(file.read(size if size <= MAX_MODEL_FILE_BYTES else 0)))
        return {
            key: Embeddings(path, 8 + size + it["data_offsets"][0], str(it["dtype"]), *it["shape"])
            for key, it in header.items()
            if re.search(_EITHER, key) and len(it["shape"]) == 2 and min(it["shape"]) > 0
        }
    except OSError as error:
        raise TokwbError(
            f"cannot read the model weights {path}: {error.strerror}. `weights=True` needs them as "
            "safetensors beside the tokenizer"
        ) from error
    except (ValueError, TypeError, LookupError, RecursionError):
        raise TokwbError(f"{path} is cut off, or is not safetensors; fetch it again") from None
