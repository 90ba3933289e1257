"""A tokenizer.json in our terms.

The document is one that `tokenizers` has loaded and written again, so every field is present and
spelled the current way.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tokwb.algorithms.table import algorithm_of
from tokwb.formats.byte_alphabet import read_bytes
from tokwb.formats.description import (
    BYTE_OF_TOKEN,
    SPACE_MARK,
    SPACE_MARK_LIMIT,
    Description,
    characters_without_pieces,
    lacking_characters,
    lookup_limits,
)
from tokwb.formats.json_pipeline import Pipeline, read_pipeline
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.vocabulary import ROLES, Kind, Merge, Vocabulary

Document = dict[str, Any]

OUT_OF_REACH = -1e6
"""Unigram reads every token out of text, `<0x41>` too, unless its characters are far likelier."""
_BERT_UNUSED = re.compile(r"\[unused\d+\]")
# What transformers assumes where a model's settings name no token.
_USUAL_ROLES = {
    "bos": ("<s>", "[CLS]", "<|endoftext|>"),
    "eos": ("</s>", "[SEP]", "<|endoftext|>"),
    "pad": ("<pad>", "[PAD]"),
}


def describe(document: Document, tokens: list[str], config: Mapping[str, Any]) -> Description:
    """`tokens` has each id's spelling, or "" for a gap; `config` is a tokenizer_config.json."""
    model, pipeline = document["model"], read_pipeline(document)
    algo = model["type"].lower()
    pieces, kinds = zip(*_pieces(document, tokens, pipeline), strict=True)
    scores = [score for _, score in model["vocab"]] if algorithm_of(algo).has_scores else []
    reserved = {
        tokens[i]: i for i, kind in enumerate(kinds) if kind in (Kind.SPECIAL, Kind.UNKNOWN)
    }
    vocabulary = Vocabulary(
        algo=algo,
        pieces=pieces,
        kinds=kinds,
        scores=tuple(scores + [0.0] * (len(pieces) - len(scores))) if scores else (),
        merges=tuple(_merges(model)) if algorithm_of(algo).has_merges else (),
        rules=pipeline.rules(algo),
        roles=_roles(document, config, reserved),
        origin={"library": "tokenizers"},
    )
    obstacles = (*pipeline.obstacles, *_model_obstacles(document, vocabulary))
    limits = [SPACE_MARK_LIMIT] if pipeline.space_mark == SPACE_MARK else []
    if scores and model["byte_fallback"]:
        limits += lookup_limits(_bytes_read_from_text(vocabulary, tokens))
    return Description(vocabulary, obstacles, tuple(limits))


def _bytes_read_from_text(vocabulary: Vocabulary, tokens: list[str]) -> list[str]:
    scores = {tokens[id_]: vocabulary.scores[id_] for id_ in vocabulary.byte_ids()}
    likely = [token for token, score in scores.items() if score > OUT_OF_REACH]
    return likely + lacking_characters(list(scores), vocabulary)


def _pieces(
    document: Document, tokens: list[str], pipeline: Pipeline
) -> Iterator[tuple[bytes, Kind]]:
    model = document["model"]
    added = {token["id"]: token["special"] for token in document["added_tokens"]}
    unknown = model["unk_id"] if "unk_id" in model else model["vocab"].get(model["unk_token"])
    byte_tokens = BYTE_OF_TOKEN if model.get("byte_fallback") and not pipeline.byte_level else {}
    read_text = _text_reader(model, pipeline)
    for id_, token in enumerate(tokens):
        if not token:
            yield f"[gap{id_}]".encode(), Kind.UNUSED
        elif id_ == unknown and not (pipeline.byte_level and added.get(id_)):
            yield token.encode(), Kind.UNKNOWN
        elif token in byte_tokens:
            yield byte_tokens[token], Kind.BYTE
        elif id_ in added:
            yield token.encode(), Kind.SPECIAL if added[id_] else Kind.TEXT
        elif pipeline.bert_steps and _BERT_UNUSED.fullmatch(token):
            yield token.encode(), Kind.UNUSED
        else:
            yield read_text(token), Kind.TEXT


def _text_reader(model: Document, pipeline: Pipeline) -> Callable[[str], bytes]:
    """How to turn `▁a`, `Ġa`, `##a` or `a</w>` into real spaces and real bytes."""
    prefix, suffix = model.get("continuing_subword_prefix"), model.get("end_of_word_suffix")
    marks_starts = pipeline.byte_level or pipeline.space_mark != " "
    bare_starts = not marks_starts and (prefix or model["type"] == "WordLevel")

    def read(token: str) -> bytes:
        if prefix and token.startswith(prefix) and token != prefix:
            token = token.removeprefix(prefix)
        elif bare_starts:
            token = " " + token
        if suffix and token.endswith(suffix):
            token = token.removesuffix(suffix) + " "
        if pipeline.byte_level:
            return read_bytes(token)
        return token.replace(pipeline.space_mark, " ").encode()

    return read


def _merges(model: Document) -> Iterator[Merge]:
    ids, prefix = model["vocab"], model["continuing_subword_prefix"] or ""
    for rank, (left, right) in enumerate(model["merges"]):
        yield Merge(rank, ids[left], ids[right], ids[left + right[len(prefix) :]])


def _model_obstacles(document: Document, vocabulary: Vocabulary) -> Iterator[str]:
    model = document["model"]
    for added in document["added_tokens"]:
        if not added["special"]:
            yield f"added tokens that are cut out of the text first, such as {added['content']!r}"
            break
    if model["type"] == "WordPiece":
        if model["max_input_chars_per_word"] != BERT_WORD_LIMIT:
            yield f"a limit of {model['max_input_chars_per_word']} characters a word"
    elif model["type"] == "WordLevel":
        yield "the WordLevel algorithm"
    elif not vocabulary.byte_ids():
        yield "no byte fallback"
    elif model["type"] == "Unigram":
        yield from characters_without_pieces(vocabulary)
    else:
        options = ("continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
        yield from (f"the BPE option {option}" for option in options if model[option])


def _roles(document: Document, config: Mapping[str, Any], ids: dict[str, int]) -> dict[str, int]:
    """Later sources overrule earlier ones: custom, the file, then the settings beside it."""
    tokens: dict[str, object] = {}
    if config or document["model"]["type"] == "WordPiece":
        for role, usual in _USUAL_ROLES.items():
            tokens[role] = next((token for token in usual if token in ids), None)
    tokens |= _processor_roles(document["post_processor"] or {})
    if document["padding"]:
        tokens["pad"] = document["padding"]["pad_token"]
    for role in ROLES:
        token = config.get(f"{role}_token", tokens.get(role))
        tokens[role] = token.get("content") if isinstance(token, dict) else token
    return {role: ids[t] for role in ROLES if isinstance(t := tokens[role], str) and t in ids}


def _processor_roles(processor: Document) -> dict[str, str]:
    """The tokens that a post-processor puts around a text, or lists under the name of a role."""
    match processor:
        case {"type": "Sequence", "processors": members}:
            return {role: t for member in members for role, t in _processor_roles(member).items()}
        case {"cls": [first, _], "sep": [last, _]}:
            return {"bos": first, "eos": last}
        case {"single": [_, *_] as template, "special_tokens": listed}:
            ends = {"bos": template[0], "eos": template[-1]}
            names = {
                r: end["SpecialToken"]["id"] for r, end in ends.items() if "SpecialToken" in end
            }
            names |= {role: role for role in ROLES if role in listed}
            return {
                role: token
                for role, name in names.items()
                for token in listed.get(name, {}).get("tokens", [])[:1]
            }
    return {}
