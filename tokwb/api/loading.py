"""From a SPEC (a bundled name, a file, a folder or a name on the hub) to a tokenizer."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from tokwb.errors import TokwbError
from tokwb.formats import native
from tokwb.formats.folders import MODEL_FILES, model_file
from tokwb.runtime.files import StrPath, read_model_bytes
from tokwb.tokenizer.making import make_tokenizer, trusting_tokenizer
from tokwb.tokenizer.protocol import Tokenizer

BUNDLED_MODELS = ("en-bpe-20k", "en-unigram-20k")
DEFAULT_MODEL = "en-unigram-20k"
HUB_PREFIX = "hf:"

Model = StrPath | Tokenizer
"""What `model=` takes: a SPEC, or a tokenizer that is loaded already."""


def load(spec: Model) -> Tokenizer:
    """Load a bundled model by name, or else a file or model folder, or `hf:ORG/NAME`."""
    if isinstance(spec, Tokenizer):
        return spec
    if not isinstance(spec, str | os.PathLike):
        raise TokwbError(f"a model is a name, a path or a Tokenizer, not {type(spec).__name__}")
    if spec in BUNDLED_MODELS:
        return _load_bundled(spec)
    path = os.fspath(spec)
    if os.path.exists(path):
        return _load_file(model_file(path), model_name(path))
    if isinstance(spec, str) and spec.startswith(HUB_PREFIX):
        from tokwb.interchange.hub import download

        return _load_file(download(spec.removeprefix(HUB_PREFIX)), spec)
    raise _no_such_model(path)


@cache
def _load_bundled(name: str) -> Tokenizer:
    """These are part of the package, so a test validates them and no start-up has to."""
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), "data", name + native.SUFFIX)
    return trusting_tokenizer(native.parse(native.read_json(path)), name)


def _load_file(path: str, name: str) -> Tokenizer:
    if _is_json(path):
        document = native.read_json(path)
        with _blaming(path):
            if "model" not in document and ("format" in document or path.endswith(native.SUFFIX)):
                return make_tokenizer(native.parse(document), name)
            from tokwb.reference.opening import open_json

            return open_json(path, document, name)
    from tokwb.reference.opening import open_other

    content = read_model_bytes(path)
    with _blaming(path):
        return open_other(path, content, name)


def _is_json(path: str) -> bool:
    """By the name, or where the name says nothing, by the first character."""
    if path.lower().endswith((".json", ".txt")) or not os.path.isfile(path):
        return not path.lower().endswith((".txt", ".model"))
    return read_model_bytes(path).removeprefix(BOM_UTF8).startswith(b"{")


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except TokwbError as error:
        raise TokwbError(f"{path} is not a usable model: {error}") from None


def model_name(path: str) -> str:
    """What tables call the model at `path`. A name that every model has goes with its folder's."""
    folder, name = os.path.split(os.path.abspath(path))
    if name.lower() in MODEL_FILES:
        return f"{os.path.basename(folder)}/{name}"
    return name.removesuffix(native.SUFFIX)


def _no_such_model(spec: str) -> TokwbError:
    from difflib import get_close_matches
    from glob import escape, glob

    beside = glob(os.path.join(escape(os.path.dirname(spec)), "*"))
    models = [path for path in beside if path.lower().endswith((".json", ".model"))]
    known = [*BUNDLED_MODELS, *models]
    close = get_close_matches(spec, known, n=1) or [name for name in known if f"-{spec}-" in name]
    if close:
        advice = f"Did you mean {close[0]}?"
    else:
        could_be_on_hub = re.fullmatch(r"(\w[\w-]*/)?\w[\w-]*", spec) and not (
            "/" in spec and beside
        )
        on_hub = HUB_PREFIX + (spec if could_be_on_hub else "ORG/NAME")
        advice = f"Give a file, {', '.join(BUNDLED_MODELS)}, or {on_hub} for the Hugging Face hub"
    return TokwbError(f"no model or file is named {spec}. {advice}")
