"""Our vocabularies as tokenizer.json, version 1.0, which every release of `tokenizers` reads."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats.byte_alphabet import GPT2_PATTERN, spell_bytes
from tokwb.formats.json_pipeline import Step, sequence
from tokwb.formats.json_reader import OUT_OF_REACH, Document
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.text.notation import show_byte
from tokwb.text.patterns import digit_groups
from tokwb.text.rules import TextRules
from tokwb.vocabulary import Kind, Vocabulary


def serialize(vocabulary: Vocabulary) -> bytes:
    return dump(to_document(vocabulary))


def dump(document: Mapping[str, Any]) -> bytes:
    return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"


def tokens_of(vocabulary: Vocabulary) -> list[str]:
    """Each piece as `tokenizers` spells it."""
    prefix = algorithm_of(vocabulary.algo).conventions.continuation_prefix

    def token_of(piece: bytes, kind: Kind) -> str:
        if kind is Kind.BYTE:
            return show_byte(piece[0])
        if kind is Kind.TEXT and vocabulary.rules.byte_level:
            return spell_bytes(piece)
        if kind is Kind.TEXT and prefix:
            return piece[1:].decode() if piece.startswith(b" ") else prefix + piece.decode()
        return piece.decode()

    return check_distinct(list(map(token_of, vocabulary.pieces, vocabulary.kinds)))


def check_distinct(tokens: list[str]) -> list[str]:
    if len(set(tokens)) < len(tokens):
        raise TokwbError(
            f"two pieces would both be spelled {Counter(tokens).most_common(1)[0][0]!r}"
        )
    return tokens


def to_document(vocabulary: Vocabulary) -> Document:
    if (model_type := algorithm_of(vocabulary.algo).tokenizers_model) is None:
        raise TokwbError(f"a tokenizer.json cannot hold the {vocabulary.algo} algorithm")
    tokens, rules = tokens_of(vocabulary), vocabulary.rules
    roles = {role: tokens[id_] for role, id_ in vocabulary.roles.items()}
    special = [tokens[id_] for id_ in vocabulary.ids_of_kind(Kind.SPECIAL).values()]
    unknown = next((tokens[id_] for id_ in vocabulary.ids_of_kind(Kind.UNKNOWN).values()), None)
    if model_type == "WordPiece" and unknown:
        normalizer = {"lowercase": rules.lowercase, "strip_accents": False}
        document = bert_document(tokens, [*special, unknown], unknown, normalizer, roles)
        document["normalizer"] = sequence("normalizer", [*_forms(rules), document["normalizer"]])
        return document
    ids = {token: id_ for id_, token in enumerate(tokens)}
    write_model = _bpe if model_type == "BPE" else _unigram
    return _document(
        added_tokens=_added_tokens(special, ids),
        normalizer=sequence("normalizer", _normalizers(rules)),
        pre_tokenizer=sequence("pre_tokenizer", _pre_tokenizers(rules)),
        post_processor=_template(["A"], ["B"], roles, ids),
        decoder=_decoder(rules),
        model=write_model(vocabulary, tokens, unknown),
    )


def bert_document(
    tokens: list[str],
    special: list[str],
    unknown: str,
    normalizer: Step,
    roles: Mapping[str, str] | None = None,
) -> Document:
    ids = {token: id_ for id_, token in enumerate(tokens) if token}
    first, last = ([token] if token in special else [] for token in ("[CLS]", "[SEP]"))
    listed = {token: token for token in first + last} | dict(roles or {})
    defaults = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True}
    return _document(
        added_tokens=_added_tokens(special, ids),
        normalizer=defaults | normalizer,
        pre_tokenizer={"type": "BertPreTokenizer"},
        post_processor=_template([*first, "A", *last], ["B", *last], listed, ids),
        decoder={"type": "WordPiece", "prefix": "##", "cleanup": True},
        model={
            "type": "WordPiece",
            "unk_token": unknown,
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": BERT_WORD_LIMIT,
            "vocab": ids,
        },
    )


def _document(**stages: object) -> Document:
    return {"version": "1.0", "truncation": None, "padding": None, **stages}


def _added_tokens(special: Iterable[str], ids: dict[str, int]) -> list[Step]:
    exact = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    in_order = sorted(special, key=ids.__getitem__)
    return [{"id": ids[token], "content": token, **exact, "special": True} for token in in_order]


def _forms(rules: TextRules) -> list[Step]:
    return [] if rules.normalize == "none" else [{"type": rules.normalize.upper()}]


def _normalizers(rules: TextRules) -> list[Step]:
    normalizers = _forms(rules)
    if rules.lowercase:
        normalizers.append({"type": "Lowercase"})
    if rules.first_space and not rules.byte_level:
        # Metaspace would add none before a space, and so lose it.
        normalizers.append({"type": "Prepend", "prepend": " "})
    return normalizers


def _byte_level(*, use_regex: bool) -> Step:
    options = {"add_prefix_space": False, "trim_offsets": False, "use_regex": use_regex}
    return {"type": "ByteLevel", **options}


def _pre_tokenizers(rules: TextRules) -> list[Step]:
    if not rules.pattern:  # the vocabulary alone defines encoding
        return [_byte_level(use_regex=False)] if rules.byte_level else []
    numbers: list[Step] = []
    if rules.split_digits:
        numbers = [{"type": "Digits", "individual_digits": True}]
    elif rules.digits:
        numbers = [_split(digit_groups(rules.digits))]
    if rules.pattern == GPT2_PATTERN:
        return [*numbers, _byte_level(use_regex=True)]
    return [*numbers, _split(rules.pattern), _byte_level(use_regex=False)]


def _split(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def _decoder(rules: TextRules) -> Step:
    if rules.byte_level:
        return _byte_level(use_regex=True)
    decoders: list[Step] = [{"type": "ByteFallback"}, {"type": "Fuse"}]
    if rules.first_space:
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {"type": "Sequence", "decoders": decoders}


def _template(
    first: list[str], second: list[str], listed: Mapping[str, str], ids: dict[str, int]
) -> Step:
    """A post-processor. A token listed under `bos`, `eos` or `pad` only records that role."""

    def parts(names: list[str], type_id: int) -> list[Step]:
        return [
            {"SpecialToken" if name in listed else "Sequence": {"id": name, "type_id": type_id}}
            for name in names
        ]

    return {
        "type": "TemplateProcessing",
        "single": parts(first, 0),
        "pair": parts(first, 0) + parts(second, 1),
        "special_tokens": {
            name: {"id": name, "ids": [ids[token]], "tokens": [token]}
            for name, token in listed.items()
        },
    }


def _bpe(vocabulary: Vocabulary, tokens: list[str], unknown: str | None) -> Step:
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": unknown,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": not vocabulary.rules.byte_level,
        "ignore_merges": False,
        "vocab": {token: id_ for id_, token in enumerate(tokens)},
        "merges": [[tokens[merge.left], tokens[merge.right]] for merge in vocabulary.merges],
    }


def _unigram(vocabulary: Vocabulary, tokens: list[str], unknown: str | None) -> Step:
    if unknown is None:
        raise TokwbError("tokenizers falls back to bytes only in a model with an unknown token")
    entries = zip(tokens, vocabulary.scores, vocabulary.kinds, strict=True)
    return {
        "type": "Unigram",
        "unk_id": tokens.index(unknown),
        "vocab": [[t, score if kind is Kind.TEXT else OUT_OF_REACH] for t, score, kind in entries],
        "byte_fallback": True,
    }
