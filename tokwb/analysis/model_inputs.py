"""What decides a model's input besides the splitting of a corpus, compared for two tokenizers.

Settings are described by their effect, so that a tokenizer equals its copy in another format.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from os.path import commonprefix
from typing import Any

from tokwb.formats.foreign import SPACE_MARK, ForeignTokenizer, Mismatch, rounding_limits
from tokwb.formats.huggingface.added_tokens import effective_flags
from tokwb.formats.huggingface.auto_tokenizer import role_tokens
from tokwb.formats.huggingface.document import load_library
from tokwb.formats.huggingface.settings import (
    chat_templates_of,
    plain_config,
    settings_of,
    text_layout,
)
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.verification import AWKWARD_TEXTS
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

_EXCERPT = 60
_STATED_LIMITS = {"<", "[", SPACE_MARK, "\u0323"}
"""Formats are known to differ on reserved tokens in text, on U+2581, and on a second accent."""
_DEFAULTS = {
    "model_input_names": ["input_ids", "attention_mask"],
    **dict.fromkeys(["padding_side", "truncation_side"], "right"),
    **dict.fromkeys(["add_bos_token", "add_eos_token"], False),
    **dict.fromkeys(["split_special_tokens", "sanitize_control_tokens"], False),
}
"""The keys of tokenizer_config.json that change what a model is fed."""


@dataclass(frozen=True, kw_only=True)
class SettingDifference:
    setting: str
    values: tuple[str, str]
    """The first model's and the second's. Of long ones, the part where they begin to differ."""


def setting_differences(first: Tokenizer, second: Tokenizer) -> tuple[SettingDifference, ...]:
    ones, others = _settings(first), _settings(second)
    found = [(name, ones.get(name), others.get(name)) for name in ones | others]
    if isinstance(first, JsonTokenizer) and isinstance(second, JsonTokenizer):
        found.append(("other normalization", _rewriting_steps(first), _rewriting_steps(second)))
    found = [(name, one, other) for name, one, other in found if (one or None) != (other or None)]
    found += islice(_renumbered_pieces(first, second), 1)
    found += islice(_awkward_mismatches(first, second), 1)
    return tuple(SettingDifference(setting=name, values=_excerpts(*both)) for name, *both in found)


def _settings(tokenizer: Tokenizer) -> dict[str, Any]:
    """Each setting by its name for a user. One that is not set is missing or empty."""
    vocabulary, rules = tokenizer.vocabulary, tokenizer.vocabulary.rules
    found: dict[str, Any] = {}
    found["tokens added around a text"], found["tokens added around a pair"] = _layouts(tokenizer)
    found |= {f"chat template ({name})": it for name, it in chat_templates_of(vocabulary).items()}
    found |= {"normalization": rules.normalize, "lowercase": rules.lowercase}
    config = plain_config(vocabulary) | dict(settings_of(vocabulary))
    config |= tokenizer.settings.merged if isinstance(tokenizer, ForeignTokenizer) else {}
    found |= {key: config.get(key) or default for key, default in _DEFAULTS.items()}
    limit = config.get("model_max_length")
    found["model_max_length"] = None if limit in (1e30, 10**30) else limit  # transformers' "none"
    unknown = vocabulary.ids_of_kind(Kind.UNKNOWN).values()
    found |= {"unk_token": next(map(tokenizer.piece, unknown), None)} | role_tokens(tokenizer)
    found |= {f"{role}_token": tokenizer.piece(id_) for role, id_ in vocabulary.roles.items()}
    flags: dict[int, list[str]] = {}
    if isinstance(tokenizer, JsonTokenizer):
        document = tokenizer.document
        flags = {id_: effective_flags(token, vocabulary) for id_, token in document.added.items()}
        found |= {stage: document.stages[stage] for stage in ("truncation", "padding")}
        found["dropout"] = document.model.get("dropout")
    special = [*unknown, *tokenizer.special_tokens.values()]
    for kind, ids in {"special": special, "added": vocabulary.added}.items():
        for id_ in ids:
            described = ", ".join([f"id {id_}", *flags.get(id_, ())])
            found[f"{kind} token {tokenizer.piece(id_)}"] = described
    return found


def _layouts(tokenizer: Tokenizer) -> list[str]:
    """What becomes of the text A, and of the pair A and B. A pair's tokens have their type ids."""
    if isinstance(tokenizer, JsonTokenizer):
        # No post-processor adds these ids.
        names = {2**31: "A", 2**31 + 1: "B"}
        model = {"type": "WordLevel", "unk_token": "A", "vocab": {names[id_]: id_ for id_ in names}}
        stages = {"model": model, "post_processor": tokenizer.document.stages["post_processor"]}
        library = load_library(json.dumps(stages))
        encodings = library.encode("A"), library.encode("A", "B")
        single, pair = (
            [(names.get(id_, id_), type_) for id_, type_ in zip(it.ids, it.type_ids, strict=True)]
            for it in encodings
        )
    else:
        roles = tokenizer.vocabulary.roles
        texts = [text_layout(it, settings_of(tokenizer.vocabulary), roles) for it in "AB"]
        if tokenizer.vocabulary.rules.word_rule == "bert":
            roles, texts = tokenizer.special_tokens, [["[CLS]", "A", "[SEP]"], ["B", "[SEP]"]]
        pair = [(roles.get(it, it), type_) for type_, text in enumerate(texts) for it in text]
        single = pair[: len(texts[0])]
    return [" ".join(f"{it}:{type_}" for it, type_ in layout) for layout in (single, pair)]


def _rewriting_steps(tokenizer: JsonTokenizer) -> list[dict[str, Any]]:
    """The normalizer's steps that `TextRules` has no word for."""
    steps, known = tokenizer.document.steps("normalizer"), ("NFC", "NFKC", "Lowercase", "Prepend")
    unknown = (step for step in steps if step["type"] not in (*known, "BertNormalizer"))
    return [step for step in unknown if step.get("content") != SPACE_MARK]


def _renumbered_pieces(first: Tokenizer, second: Tokenizer) -> Iterator[tuple[str, Any, Any]]:
    """The ordinary pieces that both have, under other ids. A corpus may use none of them."""
    ones, others = (it.vocabulary.ids_of_kind(Kind.TEXT) for it in (first, second))
    for piece, id_ in ones.items():
        if others.get(piece, id_) != id_:
            yield f"piece {first.shown_piece(id_)}", f"id {id_}", f"id {others[piece]}"


def _awkward_mismatches(first: Tokenizer, second: Tokenizer) -> Iterator[tuple[str, Any, Any]]:
    """Texts of a kind that a corpus may lack, which they encode differently from pieces in common.

    This finds another pattern or normalizer, however it is spelled.
    """
    shared = sorted(first.special_tokens.keys() & second.special_tokens.keys())
    texts = [text for text in AWKWARD_TEXTS if _STATED_LIMITS.isdisjoint(text)]
    pieces = enumerate(zip(first.vocabulary.pieces, second.vocabulary.pieces, strict=False))
    common = {id_ for id_, (one, other) in pieces if one == other}
    for text in [*texts, *(f"{token}an {token} ran" for token in shared[:1])]:
        ones, others = (it.encode(text, allow_special=text not in texts) for it in (first, second))
        if ones != others and common.issuperset(ones + others):
            rounding = rounding_limits(first.vocabulary)
            if not any(limit.explains(Mismatch(text, ones, others)) for limit in rounding):
                yield f"the ids of {text[:_EXCERPT]!r}", ones, others


def _excerpts(one: object, other: object) -> tuple[str, str]:
    texts = [str(value or "none") for value in (one, other)]
    is_long = max(map(len, texts)) > _EXCERPT
    alike = len(commonprefix(texts))  # noqa: RUF071
    start = max(0, alike - _EXCERPT // 3) if is_long else 0
    end = start + _EXCERPT
    first, second = ("…" * (start > 0) + it[start:end] + "…" * (len(it) > end) for it in texts)
    return first, second
