"""Read a tokenizer.json as a `Vocabulary`, and name the features that our kernels cannot run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from tokwb.algorithms.table import algorithm_of
from tokwb.formats.foreign import (
    BYTE_OF_TOKEN,
    NO_BYTE_FALLBACK,
    SPACE_MARK,
    SPACE_MARK_LIMIT,
    Description,
    Limit,
    characters_without_pieces,
    lacking_characters,
    lookup_limits,
)
from tokwb.formats.huggingface.added_tokens import added_token_obstacles, special_token_limits
from tokwb.formats.huggingface.auto_tokenizer import (
    DIGITS_REMARK,
    class_drops_digits,
    settings_with_defaults,
)
from tokwb.formats.huggingface.document import OUT_OF_REACH, TokenizerJson, spell_bytes
from tokwb.formats.huggingface.settings import FolderSettings, text_layout, with_settings
from tokwb.formats.json_files import Document
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.text.patterns import NAMED_PATTERNS
from tokwb.text.rules import TextRules
from tokwb.vocabulary import EMPTY_TOKEN, ROLES, Kind, Vocabulary

STRIPS_ACCENTS = "the stripping of accents"
_NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])
_OUTSIDE_BYTE_ALPHABET = re.compile(f"[^{re.escape(spell_bytes(bytes(range(256))))}]")
_DIGIT_GROUPS = re.compile(r"\\p\{N\}\{1,([1-9])\}")
_BERT_UNUSED = re.compile(r"\[unused\d+\]")
# What transformers assumes where a model's settings name no token.
_USUAL_ROLES = {
    "bos": ("<s>", "[CLS]", "<|endoftext|>"),
    "eos": ("</s>", "[SEP]", "<|endoftext|>"),
    "pad": ("<pad>", "[PAD]"),
}


def describe(document: TokenizerJson, settings: FolderSettings) -> Description:
    """The model in our terms, with the roles and chat template that its folder gives it."""
    pipeline, algo = _read_pipeline(document), document.model["type"].lower()
    config = settings_with_defaults(document, settings)
    pieces, kinds = zip(*_pieces(document, pipeline), strict=True)
    scores = document.scores and [*document.scores, *[0.0] * (len(pieces) - len(document.scores))]
    vocabulary = Vocabulary(
        algo=algo,
        pieces=pieces,
        kinds=kinds,
        scores=tuple(scores),
        merges=tuple(document.merges),
        rules=pipeline.rules(algo),
        roles=_roles(document, config, kinds),
        origin={"library": "tokenizers"},
        ignore_merges=bool(document.model.get("ignore_merges")),
        added=tuple(id_ for id_ in document.added if kinds[id_] is Kind.TEXT),
        metaspace=pipeline.metaspace,
        dropped_bytes=_dropped_bytes(document),
    )
    around, processor_limits = _added_around(document, vocabulary)
    vocabulary = with_settings(vocabulary, config | around)
    obstacles = (
        *pipeline.obstacles,
        *added_token_obstacles(document, vocabulary),
        *_model_obstacles(document, vocabulary, pipeline),
    )
    limits = [SPACE_MARK_LIMIT] if document.spelling.space_mark == SPACE_MARK else []
    if scores and document.model["byte_fallback"]:
        byte_scores = {document.tokens[id_]: scores[id_] for id_ in vocabulary.byte_ids()}
        likely = [token for token, score in byte_scores.items() if score > OUT_OF_REACH]
        limits += lookup_limits(likely + lacking_characters(list(byte_scores), vocabulary))
    limits += processor_limits + special_token_limits(document, vocabulary)
    remarks = (DIGITS_REMARK,) if class_drops_digits(document, settings) else ()
    return Description(vocabulary, obstacles, tuple(limits), remarks)


# The normalizer and the pre-tokenizer.


@dataclass
class _StepsRead:
    """What has been learned from the steps so far."""

    normalize: str = "none"
    lowercase: bool = False
    first_space: bool = False
    marks_spaces: bool = False
    metaspace: str = ""
    """As `Vocabulary.metaspace`."""
    cuts_at_spaces: bool = False
    digits: int = 0
    byte_level: bool = False
    patterns: list[str] = field(default_factory=list)
    bert_steps: int = 0
    obstacles: list[str] = field(default_factory=list)

    def rules(self, algo: str) -> TextRules:
        word_rule = "pattern" if self.byte_level else algorithm_of(algo).conventions.word_rules[0]
        return TextRules(
            normalize=self.normalize,
            lowercase=self.lowercase,
            first_space=self.first_space or word_rule == "bert",
            word_rule=word_rule,
            byte_level=self.byte_level,
            digits=self.digits if self.byte_level else 0,
            pattern=(self.patterns or [r"[\s\S]+"])[-1] if self.byte_level else "",
        )

    def read_normalizer(self, step: Document) -> None:
        match step:
            case {"type": "NFC" | "NFKC" as form} if self == _StepsRead():
                self.normalize = form.lower()
            case {"type": "Lowercase"}:
                self.lowercase = True
            case {"type": "Prepend", "prepend": " " | "\u2581"} if not self.first_space:
                self.first_space = True
            case {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}:
                self.marks_spaces = True
            case {"type": "BertNormalizer", "lowercase": lowercase, "strip_accents": strip}:
                self.bert_steps += 1
                self.lowercase |= lowercase
                if lowercase if strip is None else strip:
                    self.obstacles.append(STRIPS_ACCENTS)
                if not (step["clean_text"] and step["handle_chinese_chars"]):
                    self.obstacles.append("BERT's normaliser without its cleaning or its CJK rule")
            case {"type": "Precompiled"}:
                self.normalize = "nfkc"  # what nearly all such tables are made from
                self.obstacles.append("a compiled normaliser (Precompiled)")
            case _:
                self.obstacles.append(f"a step that rewrites the text ({step['type']})")

    def read_pre_tokenizer(self, step: Document) -> None:
        uncut = not (self.patterns or self.digits or self.byte_level)
        match step:
            case {"type": "BertPreTokenizer"}:
                self.bert_steps += 1
            case {"type": "ByteLevel"}:
                if step["add_prefix_space"]:
                    self._add_space("always", uncut)
                if self.marks_spaces or (self.first_space and not self.metaspace):
                    self.obstacles.append("a mark or a space added before byte-level text")
                self.byte_level = True
                self.patterns += [NAMED_PATTERNS["gpt2"]] if step["use_regex"] else []
            case {"type": "Digits", "individual_digits": True} if uncut:
                self.digits = 1
            case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"} if (
                pattern and not self.byte_level
            ):
                if uncut and (groups := _DIGIT_GROUPS.fullmatch(pattern)):
                    self.digits = int(groups[1])
                else:
                    self.patterns.append(pattern)
            case {"type": "Split", "pattern": {"String": " "}} if self.marks_spaces:
                pass  # no space is left to split at
            case {"type": "Metaspace"}:
                self.marks_spaces = step["replacement"] != " "
                self.cuts_at_spaces |= step["split"]
                if step["prepend_scheme"] != "never":
                    self._add_space(step["prepend_scheme"], uncut)
            case {"type": "WhitespaceSplit"}:
                self.obstacles.append("the dropping of white space (WhitespaceSplit)")
            case _:
                self.obstacles.append(f"its own way of cutting words ({step['type']})")

    def _add_space(self, scheme: str, uncut: bool) -> None:
        if self.first_space or not uncut:
            self.obstacles.append("a space added before each word, or added twice (Metaspace)")
        self.first_space, self.metaspace = True, scheme


def _read_pipeline(document: TokenizerJson) -> _StepsRead:
    pipeline = _StepsRead()
    for step in document.steps("normalizer"):
        pipeline.read_normalizer(step)
    for step in document.steps("pre_tokenizer"):
        pipeline.read_pre_tokenizer(step)
    if len(pipeline.patterns) > (1 if pipeline.byte_level else 0):
        pipeline.obstacles.append("several patterns, or one without byte-level pieces (Split)")
    if pipeline.digits and not pipeline.byte_level:
        pipeline.obstacles.append("numbers cut apart without byte-level pieces (Digits)")
    if pipeline.bert_steps != (2 if document.model["type"] == "WordPiece" else 0):
        pipeline.obstacles.append("only a part of BERT's way of cleaning and cutting text")
    return pipeline


# The model.


def _pieces(document: TokenizerJson, pipeline: _StepsRead) -> Iterator[tuple[bytes, Kind]]:
    special = {id_: token["special"] for id_, token in document.added.items()}
    falls_back = document.model.get("byte_fallback") and not pipeline.byte_level
    unknown_id, spelling = document.unknown_id, document.spelling
    for id_, token in enumerate(document.tokens):
        if not token:
            is_listed = id_ in document.listed and not document.scores
            yield EMPTY_TOKEN if is_listed else f"[gap{id_}]".encode(), Kind.UNUSED
        elif id_ == unknown_id and not (pipeline.byte_level and special.get(id_)):
            yield token.encode(), Kind.UNKNOWN
        elif falls_back and token in BYTE_OF_TOKEN:
            yield BYTE_OF_TOKEN[token], Kind.BYTE
        elif id_ in special:
            yield token.encode(), Kind.SPECIAL if special[id_] else Kind.TEXT
        elif pipeline.bert_steps and _BERT_UNUSED.fullmatch(token):
            yield token.encode(), Kind.UNUSED
        else:
            yield spelling.piece(token), Kind.TEXT


def _dropped_bytes(document: TokenizerJson) -> tuple[int, ...]:
    """Byte-level BPE with no unknown token passes over a byte that has no piece."""
    if not document.is_bpe or not document.spelling.byte_level:
        return ()
    tokens = set(document.listed.values())
    missing = [byte for byte in range(256) if spell_bytes(bytes([byte])) not in tokens]
    is_met = document.model["unk_token"] is not None or document.model["byte_fallback"]
    return tuple(byte for byte in missing if not is_met or byte in _NEVER_IN_UTF8)


def _model_obstacles(
    document: TokenizerJson, vocabulary: Vocabulary, pipeline: _StepsRead
) -> Iterator[str]:
    model = document.model
    if pipeline.cuts_at_spaces and any(b" " in p[1:] for p in vocabulary.ids_of_kind(Kind.TEXT)):
        yield "a cut at every space, though some pieces span one (Metaspace)"
    if token := next(_misread_tokens(document), None):
        yield f"a token that its library can never find, and tokwb would, such as {token!r}"
    if model["type"] == "WordPiece":
        if model["max_input_chars_per_word"] != BERT_WORD_LIMIT:
            yield f"a limit of {model['max_input_chars_per_word']} characters a word"
    elif model["type"] == "WordLevel":
        yield "whole words only (WordLevel)"
    elif not vocabulary.byte_ids():
        yield NO_BYTE_FALLBACK
    elif model["type"] == "Unigram":
        yield from characters_without_pieces(vocabulary)
    elif document.spelling.prefix or document.spelling.suffix:
        yield "BPE pieces that are marked as inside or at the end of a word"
    elif vocabulary.ignore_merges and not pipeline.byte_level:
        yield "whole words looked up without byte-level pieces (ignore_merges)"


def _misread_tokens(document: TokenizerJson) -> Iterator[str]:
    """Tokens outside the model's notation, which in ours spell ordinary pieces."""
    model, spelling = document.model, document.spelling
    tokens = (token for id_, token in document.listed.items() if id_ not in document.added)
    if model["type"] == "WordPiece":
        yield from (token for token in tokens if token.startswith(spelling.prefix + " "))
    elif document.is_bpe and spelling.byte_level:  # merges never lead to such a token
        direct = (token for token in tokens if model["ignore_merges"] or len(token) == 1)
        yield from filter(_OUTSIDE_BYTE_ALPHABET.search, direct)


# The post-processor, which puts special tokens around a text or a pair.


def _roles(
    document: TokenizerJson, config: Mapping[str, Any], kinds: tuple[Kind, ...]
) -> dict[str, int]:
    """The ids of bos, eos and pad. The file overrules custom, and the settings the file."""
    reserved = (Kind.SPECIAL, Kind.UNKNOWN)
    ids = {document.tokens[id_]: id_ for id_, kind in enumerate(kinds) if kind in reserved}
    tokens: dict[str, object] = {}
    if config or document.model["type"] == "WordPiece":
        for role, usual in _USUAL_ROLES.items():
            tokens[role] = next((token for token in usual if token in ids), None)
    for processor in document.steps("post_processor"):
        tokens |= _processor_roles(processor)
    if padding := document.stages["padding"]:
        tokens["pad"] = padding["pad_token"]
    for role in ROLES:
        tokens[role] = config.get(f"{role}_token", tokens.get(role))
    return {role: ids[t] for role in ROLES if isinstance(t := tokens[role], str) and t in ids}


def _processor_roles(processor: Document) -> dict[str, str]:
    """The tokens that a post-processor puts around a text, or lists under the name of a role."""
    match processor:
        case {"cls": [first, _], "sep": [last, _]}:
            return {"bos": first, "eos": last}
        case {"single": [_, *_] as single, "special_tokens": listed}:
            ends = {"bos": single[0].get("SpecialToken"), "eos": single[-1].get("SpecialToken")}
            records = {role: listed.get(end["id"], {}) for role, end in ends.items() if end}
            records |= {role: listed[role] for role in ROLES if role in listed}
            return {role: one["tokens"][0] for role, one in records.items() if one.get("tokens")}
    return {}


def _added_around(document: TokenizerJson, vocabulary: Vocabulary) -> tuple[Document, list[Limit]]:
    """The two settings that come nearest to the post-processor, and a limit if it does more."""
    layouts = map(_layouts, [{}, *document.steps("post_processor")])
    single, pair = max(layouts, key=lambda layout: sum(map(len, layout)))
    roles = vocabulary.roles
    is_bert = vocabulary.rules.word_rule == "bert"  # whose layout goes without saying
    settings = {
        "add_bos_token": not is_bert and single[0] == roles.get("bos"),
        "add_eos_token": not is_bert and single[-1] == roles.get("eos"),
    }
    ours = [roles.get(name, name) for text in "AB" for name in text_layout(text, settings, roles)]
    framed = "a pair" if single == ours[: len(ours) // 2] else "a text"
    statement = f"Its own way of putting special tokens around {framed} is not kept."
    is_kept = is_bert or (pair == ours and framed == "a pair")
    return settings, [] if is_kept else [Limit(statement, is_loss=True)]


def _layouts(processor: Document) -> tuple[list[int | str], list[int | str]]:
    """What it makes of a text and of a pair, as ids with `A` and `B` among them."""
    match processor:
        case {"type": "RobertaProcessing", "cls": [_, first], "sep": [_, last]}:
            return [first, "A", last], [first, "A", last, last, "B", last]
        case {"cls": [_, first], "sep": [_, last]}:
            return [first, "A", last], [first, "A", last, "B", last]
        case {"single": [_, *_] as single, "pair": pair, "special_tokens": listed}:
            return _spelled_out(single, listed) or ["A"], _spelled_out(pair, listed)
    return ["A"], ["A", "B"]


def _spelled_out(template: list[Document], listed: Document) -> list[int | str]:
    layout: list[int | str] = []
    for part in template:
        if "Sequence" in part:
            layout.append(part["Sequence"]["id"])
        else:
            layout += listed.get(part["SpecialToken"]["id"], {}).get("ids", [])
    return layout
