"""For each format: what to write, how its library then encodes, and what does not carry over."""

import json
import os
import shutil
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError, import_extra
from tokwb.formats import json_writer, native, tiktoken_ranks, vocab_txt
from tokwb.formats.description import (
    BYTE_OF_TOKEN,
    SPACE_MARK_LIMIT,
    Limit,
    characters_without_pieces,
    lacking_characters,
    lookup_limits,
    rounding_limits,
)
from tokwb.formats.folders import CONFIG_FILE, JSON_FILE, transformers_config
from tokwb.formats.json_pipeline import STRIPS_ACCENTS
from tokwb.interchange.agreement import EncodeMany
from tokwb.interchange.importing import import_limits, unchecked_native
from tokwb.reference.foreign import description_of, stored_file
from tokwb.reference.libraries import hushed, library_errors
from tokwb.reference.opening import open_vocab_txt
from tokwb.tokenizer.making import make_tokenizer
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Vocabulary


class Export(NamedTuple):
    content: bytes | dict[str, bytes]
    """A file, or a folder's files by name."""
    encode: EncodeMany
    limits: list[Limit]


def _imported(source: Tokenizer) -> tuple[Vocabulary, list[Limit]]:
    return unchecked_native(source).vocabulary, import_limits(source)


def _reserves_words(source: Tokenizer) -> bool:
    return algorithm_of(source.algo).conventions.reserved_tokens_are_words


def _to_tokwb(source: Tokenizer, path: str, threads: int) -> Export:
    vocabulary, limits = _imported(source)
    content = native.serialize(vocabulary)
    loaded = make_tokenizer(native.parse(json.loads(content)), path)
    return Export(content, partial(loaded.encode_batch, threads=threads), limits)


def _to_json(source: Tokenizer, path: str, threads: int) -> Export:
    import tokenizers

    content, limits = _json_content(source)
    with library_errors("tokenizers cannot read the result"):
        library = tokenizers.Tokenizer.from_buffer(content)
    library.encode_special_tokens = True
    library.no_padding()
    library.no_truncation()

    def encode(texts: list[str]) -> list[list[int]]:
        with library_errors("tokenizers cannot run the result"):
            return [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)]

    if source.special_tokens or _reserves_words(source):
        statement = (
            "tokenizers reads special tokens out of text unless you set encode_special_tokens = "
            "True, and its decoder keeps the space added after one."
        )
        limits.append(Limit(statement))
    return Export(content, encode, limits)


def _json_content(source: Tokenizer) -> tuple[bytes, list[Limit]]:
    if content := stored_file(source, "tokenizer.json"):
        looks_up = not algorithm_of(source.algo).has_merges
        spelled = _reserved_spellings(source.vocabulary) if looks_up else []
        return content, lookup_limits(spelled)
    vocabulary, limits = _imported(source)
    if vocabulary.scores:
        for feature in characters_without_pieces(vocabulary):
            raise TokwbError(f"it has {feature}, which tokenizers would score differently")
        tokens = [*_reserved_spellings(vocabulary), *BYTE_OF_TOKEN]
        limits += lookup_limits(lacking_characters(tokens, vocabulary))
    return json_writer.serialize(vocabulary), limits + _unicode_limits(vocabulary)


def _reserved_spellings(vocabulary: Vocabulary) -> list[str]:
    reserved = vocabulary.ids_of_kind(Kind.UNKNOWN) | vocabulary.ids_of_kind(Kind.SPECIAL)
    return [piece.decode() for piece in reserved]


def _unicode_limits(vocabulary: Vocabulary) -> list[Limit]:
    if not vocabulary.rules.normalizes and not vocabulary.rules.byte_level:
        return []
    statement = (
        "Each library has its own Unicode tables, so ids may differ on characters that Unicode "
        "added lately."
    )
    return [Limit(statement)]


def _to_folder(source: Tokenizer, path: str, threads: int) -> Export:
    content, limits = _json_content(source)
    config = transformers_config(source.vocabulary, getattr(source, "config", {}))
    files = {JSON_FILE: content, CONFIG_FILE: json_writer.dump(config)}
    library = _auto_tokenizer(files, os.path.join(path, "config.json"))

    def encode(texts: list[str]) -> list[list[int]]:
        with library_errors("transformers cannot run the result"):
            rows: list[list[int]] = library(
                texts, add_special_tokens=False, verbose=False
            ).input_ids
        return rows

    if (
        source.special_tokens
        and source.vocabulary.rules.first_space
        and not _reserves_words(source)
    ):
        limits.append(Limit("transformers decodes the space added after a special token as text."))
    return Export(files, encode, limits)


def _auto_tokenizer(files: dict[str, bytes], model_config: str) -> Any:
    with hushed(), TemporaryDirectory() as folder:
        transformers = import_extra(
            "transformers", extra="transformers", purpose="checking a folder for transformers"
        )
        for name, content in files.items():
            with open(os.path.join(folder, name), "wb") as file:
                file.write(content)
        if os.path.isfile(model_config):  # it has a say in which class transformers builds
            shutil.copy(model_config, folder)
        with library_errors("transformers cannot read the result"):
            return transformers.AutoTokenizer.from_pretrained(
                folder, local_files_only=True, trust_remote_code=False
            )


def _to_sentencepiece(source: Tokenizer, path: str, threads: int) -> Export:
    from tokwb.formats import sentencepiece_writer
    from tokwb.formats.sentencepiece_normalizer import normalizer_limits
    from tokwb.reference.sentencepiece_tokenizer import SentencePieceTokenizer

    content, limits = stored_file(source, "sentencepiece"), []
    if content is None:
        algorithm = algorithm_of(source.algo)
        if not algorithm.sentencepiece_model or source.vocabulary.rules.byte_level:
            kind = "byte-level BPE" if algorithm.sentencepiece_model else algorithm.title
            raise TokwbError(f"a .model cannot hold {kind}; use tokenizer.json")
        vocabulary, inherited = _imported(source)
        content = sentencepiece_writer.serialize(vocabulary)
        # A source that also reads U+2581 as a space loses nothing.
        limits = [] if SPACE_MARK_LIMIT in inherited else [SPACE_MARK_LIMIT]
        limits += normalizer_limits(vocabulary.rules) + rounding_limits(vocabulary)
    loaded = SentencePieceTokenizer(content, path)
    return Export(content, partial(loaded.encode_batch, threads=threads), limits)


def _to_tiktoken(source: Tokenizer, path: str, threads: int) -> Export:
    if not source.vocabulary.rules.byte_level:
        raise TokwbError(".tiktoken holds only byte-level BPE; train one with --byte-level")
    vocabulary, limits = _imported(source)
    if vocabulary.rules.normalizes:
        raise TokwbError("tiktoken can neither normalise nor lower-case; use tokenizer.json")
    tiktoken = import_extra("tiktoken", extra="tiktoken", purpose="checking a .tiktoken file")
    content = tiktoken_ranks.serialize(vocabulary)
    pattern, special = vocabulary.rules.pattern, source.special_tokens
    with library_errors("tiktoken cannot read the result"):
        ranks = tiktoken_ranks.read_ranks(content)
        library = tiktoken.Encoding(
            path, pat_str=pattern, mergeable_ranks=ranks, special_tokens=special
        )

    def encode(texts: list[str]) -> list[list[int]]:
        with library_errors("tiktoken cannot run the result"):
            return list(map(library.encode_ordinary, texts))

    statement = (
        f"The file holds only ranks; give tiktoken.Encoding the pattern {pattern} and "
        f"special_tokens={special!r}."
    )
    return Export(content, encode, [*limits, Limit(statement), *_unicode_limits(vocabulary)])


def _to_vocab_txt(source: Tokenizer, path: str, threads: int) -> Export:
    if algorithm_of(source.algo).tokenizers_model != "WordPiece":
        raise TokwbError(f"vocab.txt holds only WordPiece, and this is {source.algo}")
    # BERT's own tokenizer can strip accents, so here that is no obstacle.
    strips_accents = description_of(source).obstacles == (STRIPS_ACCENTS,)
    vocabulary = source.vocabulary if strips_accents else _imported(source)[0]
    if vocabulary.rules.normalize != "none":
        raise TokwbError("BERT's tokenizer applies no normal form; use tokenizer.json")
    content = stored_file(source, "vocab.txt") or vocab_txt.serialize(vocabulary)
    settings = {"do_lower_case": vocabulary.rules.lowercase, "strip_accents": strips_accents}
    loaded = open_vocab_txt(content, path, settings)
    statement = "The file holds no settings or roles; load it with " + " and ".join(
        f"{name}={value}" for name, value in settings.items()
    )
    limits = [Limit(statement + "."), *_unicode_limits(vocabulary)]
    return Export(content, partial(loaded.encode_batch, threads=threads), limits)


EXPORTERS: dict[str, Callable[[Tokenizer, str, int], Export]] = {
    "tokwb": _to_tokwb,
    "tokenizer.json": _to_json,
    "transformers": _to_folder,
    "sentencepiece": _to_sentencepiece,
    "tiktoken": _to_tiktoken,
    "vocab.txt": _to_vocab_txt,
}
