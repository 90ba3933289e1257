"""Write a tokenizer as llama.cpp takes it, or name what llama.cpp would do differently."""

import os
import tempfile
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats import foreign
from tokwb.formats.foreign import SPACE_MARK, SPACE_MARK_LIMIT, Limit
from tokwb.formats.gguf.header import (
    ARCHITECTURE,
    MAGIC,
    NAME,
    TEMPLATE,
    TOKENIZER,
    Entry,
    GgufHeader,
    TokenType,
    write_file,
)
from tokwb.formats.gguf.pre_tokenizers import PRE_TOKENIZERS
from tokwb.formats.gguf.reader import ID_KEYS, PHI3_UNSTRIPPED, GgufVocabulary
from tokwb.formats.huggingface.document import load_library, tokens_of
from tokwb.formats.huggingface.reader import STRIPS_ACCENTS
from tokwb.formats.huggingface.settings import chat_templates_of, settings_of
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.huggingface.writer import content_of, merges_in_order
from tokwb.formats.json_files import Document
from tokwb.formats.libraries import library_errors
from tokwb.formats.sentencepiece.reader import TYPE_OF_KIND, schema
from tokwb.formats.sentencepiece.writer import scores_of
from tokwb.formats.table import Export, ModelFile, Request
from tokwb.formats.verification import pattern_probes
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

_WHAT_WORKS = "What llama.cpp runs exactly is `algo='bpe'`, without `normalize=` or `lowercase=`"


def check_replaceable(path: str) -> None:
    """Refuse to put a vocabulary in the place of a whole model."""
    head = ModelFile(path, path).head if os.path.isfile(path) else b""
    if head.startswith(MAGIC) and any(head[8:16]):  # the number of tensors
        raise TokwbError(
            f"{path} holds model weights, which would be lost. Choose another output, then "
            f"fit them to it: tokwb lm adapt {path} -m OUTPUT -o NEW.gguf"
        )


def write(request: Request) -> Export:
    source = request.source
    general: Document = {ARCHITECTURE: "llama"}  # llama.cpp wants one, even without tensors
    length = settings_of(source.vocabulary).get("model_max_length")
    if type(length) is int and 0 < length < 2**32:
        general["llama.context_length"] = length
    added = source.document.added.values() if isinstance(source, JsonTokenizer) else ()
    unstripped = {token["content"] for token in added if not token["rstrip"]}
    if unstripped == PHI3_UNSTRIPPED and any(token["content"] == "</s>" for token in added):
        general[NAME] = "phi3"
    header = GgufHeader({key: Entry.of(v) for key, v in general.items()} | entries_of(source))
    export = export_of(source, header, request.threads)
    with tempfile.TemporaryDirectory() as folder, library_errors("gguf cannot write it"):
        write_file(draft := os.path.join(folder, "vocabulary.gguf"), header, {})
        return export._replace(files={request.path: Path(draft).read_bytes()})


def export_of(source: Tokenizer, header: GgufHeader, threads: int | None) -> Export:
    """The means to check that llama.cpp gives the ids of `source` when it runs `header`."""
    result = GgufVocabulary(header).tokenizer(source.name)
    description = foreign.description_of(source)
    if not source.vocabulary.rules.byte_level:  # whose steps have been compared already
        for feature in description.obstacles:
            if feature not in result.description.obstacles and "user-defined" not in feature:
                raise TokwbError(f"it has {feature}, which llama.cpp lacks. {_WHAT_WORKS}")
    kept = {limit.statement for limit in result.description.limits}
    limits = [it for it in description.limits if it.is_loss and it.statement not in kept]
    limits += [*_limits(source), *foreign.unicode_limits(source.vocabulary)]
    limits += foreign.rounding_limits(source.vocabulary)
    encode = partial(foreign.reference_ids, result, threads=threads)
    special = partial(result.encode_batch, allow_special=True, threads=threads)
    reported = {"pre_tokenizer": header.get(TOKENIZER + "pre", str)}
    return Export({}, encode, limits, special, reported=reported)


def entries_of(source: Tokenizer) -> dict[str, Entry]:
    """All the keys of a tokenizer: its vocabulary, roles and chat templates."""
    vocabulary, settings = source.vocabulary, settings_of(source.vocabulary)
    tokens, types = _tokens(source), [TYPE_OF_KIND[kind] for kind in vocabulary.kinds]
    for id_ in vocabulary.added:
        types[id_] = TokenType.USER_DEFINED.value
    is_bert = vocabulary.rules.word_rule == "bert"
    _check_normalizer(source)
    if is_bert:
        model: Document = {"model": "bert"}
    else:
        model = _byte_level(source, tokens) if vocabulary.rules.byte_level else _scored(source)
        for role in ("bos", "eos"):
            model[f"add_{role}_token"] = bool(settings.get(f"add_{role}_token"))
    model |= {"tokens": tokens, "token_type": types}
    entries = {TOKENIZER + key: entry for key, entry in model.items()}
    ids = {"unk": types.index(TokenType.UNKNOWN)} if TokenType.UNKNOWN in types else {}
    for role, usual in {"unk": "[UNK]", "bos": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}.items():
        token = settings.get(f"{role}_token", usual if is_bert else None)
        if type(token) is str and token in source.special_tokens:
            ids[role] = source.special_tokens[token]
    entries |= {ID_KEYS[role]: i for role, i in {**vocabulary.roles, **ids}.items()}
    entries |= _templates(chat_templates_of(vocabulary))
    return {key: Entry.of(value) for key, value in entries.items()}


def _tokens(source: Tokenizer) -> list[str]:
    """llama.cpp marks the start of a word as sentencepiece does, even in WordPiece."""
    vocabulary = source.vocabulary
    if vocabulary.rules.byte_level and isinstance(source, JsonTokenizer):
        return list(source.document.tokens)  # some may lie outside the alphabet of bytes
    tokens = tokens_of(vocabulary)
    if not vocabulary.rules.byte_level:
        for id_ in set(vocabulary.ids_of_kind(Kind.TEXT).values()) - set(vocabulary.added):
            tokens[id_] = vocabulary.pieces[id_].decode().replace(" ", SPACE_MARK)
    return tokens


def _templates(named: dict[str, str]) -> Document:
    """The keys of chat templates. All but the default one are also listed by name."""
    entries = {TEMPLATE: named.pop("default")} if "default" in named else {}
    entries |= {f"{TEMPLATE}.{name}": entry for name, entry in named.items()}
    return entries | ({TEMPLATE + "s": list(named)} if named else {})


def _check_normalizer(source: Tokenizer) -> None:
    """Published models with NFC, such as Qwen, are run without it. That is a stated limit."""
    rules, description = source.vocabulary.rules, foreign.description_of(source)
    if rules.word_rule == "bert":
        if not rules.lowercase or STRIPS_ACCENTS not in description.obstacles:
            raise TokwbError(
                "llama.cpp's WordPiece lower-cases and strips accents, as uncased BERT does, and "
                f"this one does not. {_WHAT_WORKS}, or a vocabulary made `like=` uncased BERT"
            )
    elif algorithm_of(source.algo).has_merges:
        steps = source.document.steps("normalizer") if isinstance(source, JsonTokenizer) else []
        rewrites = rules.byte_level and any(step["type"] != "NFC" for step in steps)
        allowed = ("none", "nfc") if isinstance(source, JsonTokenizer) else ("none",)
        if rewrites or rules.lowercase or rules.normalize not in allowed:
            raise TokwbError(f"it normalises text, and llama.cpp's BPE does not. {_WHAT_WORKS}")


def _byte_level(source: Tokenizer, tokens: list[str]) -> Document:
    if not algorithm_of(source.algo).has_merges:
        raise TokwbError(f"llama.cpp has no byte-level {source.algo}. {_WHAT_WORKS}")
    merges = [f"{tokens[m.left]} {tokens[m.right]}" for m in merges_in_order(source.vocabulary)]
    if not merges:
        raise TokwbError("it has no merges, which llama.cpp needs; train a larger vocabulary")
    return {"model": "gpt2", "pre": _pre_name(source), "merges": merges}


def _pre_name(source: Tokenizer) -> str:
    """The name of the pre-tokenizer that cuts text as the source's does, however it is spelled.

    `ignore_merges` may differ where it changes nothing, which the check of every piece shows.
    """
    vocabulary = source.vocabulary
    ours = load_library(content_of(source)[0].decode()).pre_tokenizer
    probes = pattern_probes(vocabulary.rules.pattern)
    for pre in sorted(PRE_TOKENIZERS, key=lambda p: p.ignore_merges != vocabulary.ignore_merges):
        theirs = pre.build()
        if all(_words(ours, text) == _words(theirs, text) for text in probes):
            return pre.names.split()[0]
    raise TokwbError(
        "no pre-tokenizer of llama.cpp cuts text just as it does, and a GGUF file cannot hold a "
        "pattern. Train with `byte_level=True` and the default pattern, or with `pattern=` qwen, "
        "llama3 or gpt2, and with no `digits=`, `words=` or `superwords=`"
    )


def _words(pre_tokenizer: Any, text: str) -> list[str]:
    with library_errors("tokenizers cannot run its pattern"):
        return [word for word, _ in pre_tokenizer.pre_tokenize_str(text)]


def _scored(source: Tokenizer) -> Document:
    """sentencepiece's BPE, which llama.cpp calls `llama`, or its unigram, which it calls `t5`."""
    vocabulary, is_bpe = source.vocabulary, algorithm_of(source.algo).has_merges
    entries: Document = {
        "model": "llama" if is_bpe else "t5",
        "scores": scores_of(vocabulary),
        "add_space_prefix": vocabulary.rules.first_space,
    }
    if is_bpe and vocabulary.byte_ids():
        return entries
    if not vocabulary.scores or vocabulary.byte_ids():
        raise TokwbError(
            f"llama.cpp runs BPE only with byte fallback, and unigram only without. {_WHAT_WORKS}"
        )
    if not (stored := foreign.stored_file(source, "sentencepiece")):
        raise TokwbError("llama.cpp runs unigram as sentencepiece does; give the model's .model")
    spec = schema.ModelProto.FromString(stored).normalizer_spec
    entries["remove_extra_whitespaces"] = spec.remove_extra_whitespaces
    return entries | {"precompiled_charsmap": spec.precompiled_charsmap}


def _limits(source: Tokenizer) -> Iterator[Limit]:
    """How llama.cpp departs from published tokenizers, whoever converts them."""
    vocabulary, rules = source.vocabulary, source.vocabulary.rules
    if rules.word_rule == "bert":
        yield Limit(
            "llama.cpp treats Hangul, combining marks and words of over 100 characters in its own "
            "way, so the ids of text that holds them may differ.",
            is_loss=True,
        )
    elif not rules.byte_level and SPACE_MARK_LIMIT not in foreign.description_of(source).limits:
        yield SPACE_MARK_LIMIT
    if rules.normalize == "nfc" and vocabulary.merges:
        yield Limit(
            "llama.cpp applies no NFC, so give it text that is in that form.",
            lambda mismatch: not unicodedata.is_normalized("NFC", mismatch.text),
            is_loss=True,
        )
    if any(byte < 0x80 for byte in vocabulary.dropped_bytes):
        yield Limit(
            "Some control characters have no piece. llama.cpp drops them too, but does not join "
            "the pieces beside them."
        )
    if vocabulary.metaspace and not rules.byte_level:
        yield Limit(
            "llama.cpp adds a space before every text and after every special token, as "
            "sentencepiece does, also where this tokenizer.json adds none (Metaspace).",
            lambda mismatch: mismatch.reads_special or mismatch.text[:1] in (" ", SPACE_MARK),
            is_loss=True,
        )
    is_sentencepiece = not isinstance(source, JsonTokenizer) and not rules.byte_level
    if is_sentencepiece and (added := [source.piece_bytes(i).decode() for i in vocabulary.added]):
        yield Limit(
            f"llama.cpp cuts a user-defined symbol such as {added[0]} out first, and then adds any "
            "prefix space after it, so the ids of text that holds one may differ.",
            lambda mismatch: any(token in mismatch.text for token in added),
        )
