"""Write any tokenizer as a tokenizer.json, which `tokenizers` itself builds and saves."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer as Library,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
)
from tokenizers.processors import TemplateProcessing

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats.foreign import (
    BYTE_OF_TOKEN,
    Limit,
    characters_without_pieces,
    lacking_characters,
    lookup_limits,
    stored_file,
    unicode_limits,
)
from tokwb.formats.huggingface.document import OUT_OF_REACH, load_library, tokens_of
from tokwb.formats.huggingface.settings import JSON_FILE, settings_of, text_layout
from tokwb.formats.libraries import library_errors
from tokwb.formats.table import Export, Request
from tokwb.formats.verification import check_cuts_in_tokenizers, imported
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.text.patterns import NAMED_PATTERNS, digit_groups
from tokwb.text.rules import TextRules
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Merge, Vocabulary

_MARK = "\ufdd0\uffff\ufdef"
"""Noncharacters, which Unicode sets aside for a program's own use."""


def write(request: Request) -> Export:
    content, limits = content_of(request.source)
    if request.source.special_tokens or _reserves_words(request.source.vocabulary):
        statement = "tokenizers reads special tokens out of text; see encode_special_tokens."
        limits.append(Limit(statement))
    return export_run_by(load_library(content.decode()), {request.path: content}, limits)


def export_run_by(library: Any, files: Mapping[str, bytes], limits: list[Limit]) -> Export:
    """An export that is checked with `library`, a `tokenizers.Tokenizer`."""
    plain, special = partial(encode_with, library), partial(encode_with, library, special=True)
    return Export(files, plain, limits, encode_special=special)


def encode_with(library: Any, texts: list[str], *, special: bool = False) -> list[list[int]]:
    """The library's ids, with nothing added or cut off. `special` reads special tokens."""
    library.no_padding()
    library.no_truncation()
    library.encode_special_tokens = not special
    with library_errors("tokenizers cannot run the result", may_panic=True):
        return [row.ids for row in library.encode_batch_fast(texts, add_special_tokens=False)]


def content_of(source: Tokenizer) -> tuple[bytes, list[Limit]]:
    """The tokenizer.json of any model, and what it does not carry over."""
    reserved = [*map(source.vocabulary.ids_of_kind, (Kind.UNKNOWN, Kind.SPECIAL))]
    spellings = [piece.decode() for pieces in reserved for piece in pieces]
    if content := stored_file(source, JSON_FILE):
        return content, lookup_limits([] if algorithm_of(source.algo).has_merges else spellings)
    vocabulary, limits = imported(source)
    check_cuts_in_tokenizers(vocabulary.rules.pattern)
    if vocabulary.scores:
        for feature in characters_without_pieces(vocabulary):
            raise TokwbError(f"it has {feature}, which tokenizers would score differently")
        limits += lookup_limits(lacking_characters([*spellings, *BYTE_OF_TOKEN], vocabulary))
    limits += _first_space_limits(vocabulary) + unicode_limits(vocabulary)
    return serialize(vocabulary), limits


def _first_space_limits(vocabulary: Vocabulary) -> list[Limit]:
    """Text that follows a special token gets a first space, as a text of its own does."""
    if not vocabulary.rules.first_space or vocabulary.metaspace or _reserves_words(vocabulary):
        return []
    limits = []
    if Kind.SPECIAL in vocabulary.kinds:
        limits.append(
            Limit("Decoding with skip_special_tokens leaves a space in place of a special token.")
        )
    if added := [vocabulary.pieces[id_].decode() for id_ in vocabulary.added]:
        statement = (
            f"tokenizers puts the first space after a user-defined symbol such as {added[0]}, and "
            "sentencepiece before it, so the ids of text that holds one differ."
        )
        limits.append(Limit(statement, lambda mismatch: any(t in mismatch.text for t in added)))
    return limits


def _reserves_words(vocabulary: Vocabulary) -> bool:
    return algorithm_of(vocabulary.algo).conventions.reserved_tokens_are_words


def serialize(vocabulary: Vocabulary) -> bytes:
    """The tokenizer.json of one of our vocabularies."""
    with library_errors("tokenizers cannot build the result", may_panic=True):
        return f"{_build(vocabulary).to_str(pretty=True)}\n".encode()


def _build(vocabulary: Vocabulary) -> Any:
    if (model_type := algorithm_of(vocabulary.algo).tokenizers_model) is None:
        raise TokwbError(f"a tokenizer.json cannot hold the {vocabulary.algo} algorithm")
    tokens, rules = tokens_of(vocabulary), vocabulary.rules
    roles = {role: tokens[id_] for role, id_ in vocabulary.roles.items()}
    special = [tokens[id_] for id_ in vocabulary.ids_of_kind(Kind.SPECIAL).values()]
    unknown = next((tokens[id_] for id_ in vocabulary.ids_of_kind(Kind.UNKNOWN).values()), None)
    steps = [] if rules.normalize == "none" else [getattr(normalizers, rules.normalize.upper())()]
    if model_type == "WordPiece" and unknown:
        library = build_bert(tokens, [*special, unknown], unknown, roles)
        steps.append(normalizers.BertNormalizer(lowercase=rules.lowercase, strip_accents=False))
        library.normalizer = _sequence(normalizers, steps)
        return library
    if rules.lowercase:
        steps.append(normalizers.Lowercase())
    if rules.first_space and not vocabulary.metaspace:
        steps.append(normalizers.Prepend(" "))  # Metaspace adds none before a space, and loses it
    library = Library((_bpe if model_type == "BPE" else _unigram)(vocabulary, tokens, unknown))
    library.add_special_tokens(special)
    library.add_tokens([AddedToken(tokens[id_], normalized=False) for id_ in vocabulary.added])
    library.normalizer = _sequence(normalizers, steps)
    library.pre_tokenizer = _sequence(pre_tokenizers, _pre_tokenizers(vocabulary))
    first, second = (text_layout(text, settings_of(vocabulary), roles) for text in "AB")
    library.post_processor = text_template(library.token_to_id, first, second, roles)
    library.decoder = _decoder(rules, [] if vocabulary.metaspace == "first" else special)
    return library


def build_bert(tokens: list[str], special: list[str], unknown: str, roles: dict[str, str]) -> Any:
    """BERT's tokenizer for these tokens, still without its normalizer."""
    ids = {token: id_ for id_, token in enumerate(tokens) if token}
    model = models.WordPiece(ids, unk_token=unknown, max_input_chars_per_word=BERT_WORD_LIMIT)
    library = Library(model)
    library.add_special_tokens(special)
    library.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    first, last = ([token] if token in special else [] for token in ("[CLS]", "[SEP]"))
    listed = {token: token for token in first + last} | roles
    library.post_processor = text_template(
        library.token_to_id, [*first, "A", *last], ["B", *last], listed
    )
    library.decoder = decoders.WordPiece()
    return library


def _sequence(stage: Any, steps: list[Any]) -> Any:
    """`stage` is a module of the library, such as `normalizers`."""
    return stage.Sequence(steps) if len(steps) > 1 else next(iter(steps), None)


def text_template(
    id_of: Callable[[str], Any], first: list[str], second: list[str], listed: dict[str, str]
) -> Any:
    """`first` lays out a text and `second` what a pair adds, as `A`, `B` and names in `listed`.

    A token that is listed under `bos`, `eos` or `pad` records that role, used or not.
    """
    single, rest = (
        [f"{name}:{type_id}" if name in listed else f"${name}:{type_id}" for name in names]
        for type_id, names in enumerate([first, second])
    )
    tokens = [{"id": n, "ids": [id_of(t)], "tokens": [t]} for n, t in listed.items()]
    return TemplateProcessing(single, single + rest, tokens)


def _pre_tokenizers(vocabulary: Vocabulary) -> list[Any]:
    """Without a pattern nothing cuts words: the vocabulary alone defines the encoding."""
    rules, is_gpt2 = vocabulary.rules, vocabulary.rules.pattern == NAMED_PATTERNS["gpt2"]
    steps: list[Any] = []
    if vocabulary.metaspace:
        steps.append(pre_tokenizers.Metaspace(" ", vocabulary.metaspace, split=False))
    if rules.pattern and rules.split_digits:
        steps.append(pre_tokenizers.Digits(individual_digits=True))
    elif rules.pattern and rules.digits:
        steps.append(pre_tokenizers.Split(Regex(digit_groups(rules.digits)), "isolated"))
    if rules.pattern and not is_gpt2:  # which ByteLevel has built in
        steps.append(pre_tokenizers.Split(Regex(rules.pattern), "isolated"))
    if rules.byte_level:
        steps.append(pre_tokenizers.ByteLevel(False, trim_offsets=False, use_regex=is_gpt2))
    return steps


def _decoder(rules: TextRules, before_a_space: list[str]) -> Any:
    """Takes off the first space, at the start and after each of the tokens `before_a_space`."""
    steps: list[Any] = [decoders.ByteFallback(), decoders.Fuse()]
    if rules.byte_level:
        steps = [decoders.ByteLevel()]
    if rules.first_space and before_a_space:
        # A decoder sees tokens one by one, or else the whole text. So mark the tokens first.
        any_token = "|".join(map(re.escape, before_a_space))
        steps.insert(0, decoders.Replace(Regex(rf"\A(?:{any_token})\z\K"), _MARK))
        steps.append(decoders.Replace(Regex(_MARK + " ?"), ""))
    if rules.first_space:
        steps.append(decoders.Strip(" ", left=1))
    return _sequence(decoders, steps)


def merges_in_order(vocabulary: Vocabulary) -> list[Merge]:
    """Of merges that share a rank we make the leftmost first; `tokenizers` has no shared ranks.

    It does the same in a run of spaces, where ties matter, if the longest left part goes first:
    the token at the start of the run then keeps growing before any other is begun.
    """
    pieces = vocabulary.pieces
    return sorted(vocabulary.merges, key=lambda merge: (merge.rank, -len(pieces[merge.left])))


def _bpe(vocabulary: Vocabulary, tokens: list[str], unknown: str | None) -> Any:
    return models.BPE(
        {token: id_ for id_, token in enumerate(tokens)},
        [(tokens[merge.left], tokens[merge.right]) for merge in merges_in_order(vocabulary)],
        unk_token=None if vocabulary.dropped_bytes else unknown,
        byte_fallback=not vocabulary.rules.byte_level,
        ignore_merges=vocabulary.ignore_merges,
    )


def _unigram(vocabulary: Vocabulary, tokens: list[str], unknown: str | None) -> Any:
    if unknown is None:
        raise TokwbError("tokenizers falls back to bytes only in a model with an unknown token")
    entries = zip(tokens, vocabulary.scores, vocabulary.kinds, strict=True)
    scored = [(t, score if kind is Kind.TEXT else OUT_OF_REACH) for t, score, kind in entries]
    return models.Unigram(scored, tokens.index(unknown), byte_fallback=True)
