"""The older files of transformers: BERT's `vocab.txt`, and GPT-2's `vocab.json` with its merges."""

import json
import os
import re
from functools import partial

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats import vocab_merges, vocab_txt
from tokwb.formats.description import Limit, unicode_limits
from tokwb.formats.json_files import dump, read_json
from tokwb.formats.json_pipeline import STRIPS_ACCENTS
from tokwb.interchange.importing import imported
from tokwb.interchange.record import Export, ModelFile, Request
from tokwb.reference.foreign import description_of, reference_ids, stored_file
from tokwb.reference.json_tokenizer import JsonTokenizer
from tokwb.runtime.files import read_model_bytes
from tokwb.tokenizer.protocol import Tokenizer

_PAIRS = (("vocab.json", "merges.txt"), ("encoder.json", "vocab.bpe"))
"""How the names of the two files end: as the hub has them, and as GPT-2 was first published."""


def read_vocab_json(file: ModelFile) -> Tokenizer:
    """`file` is either of the two."""
    other = _other_file(file)
    if file.document:
        ids, merges = file.document, read_model_bytes(other)
    else:
        ids, merges = read_json(other), file.content
    document = vocab_merges.to_document(ids, merges)
    return JsonTokenizer(json.dumps(document), file.name, file.settings)


def _other_file(file: ModelFile) -> str:
    pairs = _PAIRS if file.document else [pair[::-1] for pair in _PAIRS]
    paths = [
        re.sub(f"(?i){re.escape(this)}$", other, file.path)
        for this, other in pairs
        if file.is_named(this)
    ]
    for path in [*paths, file.beside(pairs[0][1])]:
        if os.path.isfile(path):
            return path
    raise TokwbError(
        f"it is like GPT-2's {pairs[0][0]}, but is neither a whole model nor beside a "
        f"{pairs[0][1]}; put that there, or give the model's tokenizer.json"
    )


def read_vocab_txt(file: ModelFile) -> Tokenizer:
    document = vocab_txt.to_document(file.content, file.name, file.settings.merged)
    return JsonTokenizer(dump(document).decode(), file.name, file.settings, file.content)


def stored(tokenizer: Tokenizer) -> bytes | None:
    return stored_file(tokenizer, "vocab.txt")


def write_vocab_txt(request: Request) -> Export:
    source = request.source
    if algorithm_of(source.algo).tokenizers_model != "WordPiece":
        raise TokwbError(f"vocab.txt holds only WordPiece, and this is {source.algo}")
    # BERT's own tokenizer can strip accents, so here that is no obstacle.
    strips_accents = description_of(source).obstacles == (STRIPS_ACCENTS,)
    vocabulary = source.vocabulary if strips_accents else imported(source)[0]
    if vocabulary.rules.normalize != "none":
        raise TokwbError("BERT's tokenizer applies no normal form; use tokenizer.json")
    content = stored(source) or vocab_txt.serialize(vocabulary)
    settings = {"do_lower_case": vocabulary.rules.lowercase, "strip_accents": strips_accents}
    document = vocab_txt.to_document(content, request.path, settings)
    loaded = JsonTokenizer(json.dumps(document), request.path)
    statement = "The file holds no settings or roles; load it with " + " and ".join(
        f"{name}={value}" for name, value in settings.items()
    )
    return Export(
        {request.path: content},
        partial(reference_ids, loaded, threads=request.threads),
        [Limit(statement + "."), *unicode_limits(vocabulary)],
    )
