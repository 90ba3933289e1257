"""Edit a tokenizer.json: other pieces and merges, with everything else kept and renumbered."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from tokwb.errors import TokwbError
from tokwb.formats.editor import Edit, Editor
from tokwb.formats.huggingface.document import Spelling, TokenizerJson, without_model
from tokwb.formats.huggingface.tokenizer import JsonTokenizer
from tokwb.formats.json_files import dump
from tokwb.formats.sentencepiece.editor import edited_alike, models_beside
from tokwb.formats.word_rules import PreTokenizer, counting_rules, limit_splitter
from tokwb.text.normalizing import check_text
from tokwb.text.rules import TextRules
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Vocabulary

_PLANES = 0x40000
"""Unicode has next to no characters from here up, so these code points are free for our use."""
_FIRST, _LAST = _PLANES, 2 * _PLANES
_PLAIN_FLAGS = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
_BYTE_LEVEL = TextRules(byte_level=True, word_rule="pattern", pattern=r"[\s\S]+")
"""All that learning needs to know: pieces are bytes, and none spans two of the words given."""


class JsonEditor(Editor):
    source: JsonTokenizer

    def __init__(self, source: JsonTokenizer) -> None:
        self.source, self._document = source, source.document
        self._spelling = _spelling_for_kernels(source.document)
        added = {id_: token["content"] for id_, token in source.document.added.items()}
        self._tokens = {**source.document.listed, **added}
        """By id. An id that the file skips has none."""
        places = (holder[key] for holder, key in _places_of_ids(source.document))
        named = self._tokens.keys() & {*added, *places, *source.vocabulary.roles.values()}
        self.vocabulary = self._learnable(source.vocabulary, named)
        self.pinned = named | self._basic_symbols()

    def _learnable(self, read: Vocabulary, named: set[int]) -> Vocabulary:
        """The reader's vocabulary as the model alone sees it, without the steps around it."""
        # A named token that merges make or use is text as well; no other is ever part of a word.
        reserved = named.difference(chain.from_iterable(merge[1:] for merge in read.merges))
        pieces, kinds = list(read.pieces), list(read.kinds)
        for id_, token in self._tokens.items():
            if not token or kinds[id_] is Kind.BYTE:
                continue
            pieces[id_] = self._spelling.piece(token)
            if id_ == self._document.unknown_id:
                kinds[id_] = Kind.UNKNOWN
            elif id_ in reserved:
                kinds[id_] = Kind.SPECIAL
            elif kinds[id_] is not Kind.UNUSED:
                kinds[id_] = Kind.TEXT
        scores = self._document.scores
        return Vocabulary(
            algo=read.algo,
            pieces=tuple(pieces),
            kinds=tuple(kinds),
            scores=(*scores, *[min(scores)] * (len(read) - len(scores))) if scores else (),
            merges=read.merges,
            rules=_BYTE_LEVEL if self._spelling.byte_level else TextRules(),
            ignore_merges=read.ignore_merges,
        )

    def _basic_symbols(self) -> set[int]:
        """The alphabet of bytes or of ASCII, where it is spelled so that others cannot tell it."""
        in_bytes = self._document.spelling.byte_level
        if self._spelling.byte_level or not (in_bytes or isinstance(self._spelling, _MarkedEdges)):
            return set()
        found = set()
        for piece, id_ in self.vocabulary.ids_of_kind(Kind.TEXT).items():
            text = _unmarked(piece.decode()).strip(" ")
            if len(text) == 1 and (in_bytes or text.isascii()):
                found.add(id_)
        return found

    @cached_property
    def _split(self) -> PreTokenizer:
        """The file's normalizer and pre-tokenizer."""
        stages = {stage: self._document.stages[stage] for stage in ("normalizer", "pre_tokenizer")}
        library = without_model(stages)
        return partial(_words, library.normalizer, library.pre_tokenizer, self._spelling)

    def spelled(self, text: str) -> str:
        return "".join(self._split(text))

    def word_rules(self) -> TextRules:
        split = self._split
        if len(split("a b")) == 1 and not isinstance(self._spelling, _MarkedEdges):
            pieces = self.vocabulary.ids_of_kind(Kind.TEXT)
            further = limit_splitter([piece.decode(errors="ignore") for piece in pieces])
            split = partial(_cut_further, split, further)
        added = [token["content"] for token in self._document.added.values()]
        return counting_rules(self.source, split, added)

    def rebuilt(self, edit: Edit) -> Tokenizer:
        vocabulary, new_ids = edit.vocabulary, edit.new_ids()
        tokens = [
            self._spelling.token(piece) if old_id is None else self._tokens.get(old_id)
            for piece, old_id in zip(vocabulary.pieces, edit.old_ids, strict=True)
        ]
        listed = self._listed_by_model(tokens, edit.old_ids)
        stages = deepcopy(self._document.stages)
        document = TokenizerJson(stages, listed, vocabulary.scores, vocabulary.merges)
        for token in stages["added_tokens"]:
            token["id"] = new_ids[token["id"]]
        for holder, key in _places_of_ids(document):
            holder[key] = new_ids.get(holder[key], holder[key])
        models = models_beside(self.source).items()
        edited = {name: edited_alike(model, edit, document) for name, model in models}
        return self._tokenizer(document, edit.name, edited)

    def _listed_by_model(
        self, tokens: list[str | None], old_ids: Sequence[int | None]
    ) -> dict[int, str]:
        """The library numbers added tokens on from the model's own, whatever ids the file states.

        So the model must list any that are followed by a piece, and all if it skips an id.
        """
        size, only_added = len(tokens), self._tokens.keys() - self._document.listed.keys()
        if None not in tokens:
            while old_ids[size - 1] in only_added:
                size -= 1
        return {id_: token for id_, token in enumerate(tokens[:size]) if token is not None}

    def with_special(self, tokens: Sequence[str]) -> Tokenizer:
        """A token that the file has already keeps its id, and becomes special."""
        ids, size = {token: id_ for id_, token in self._tokens.items()}, len(self.vocabulary)
        added = {token["content"]: token for token in self._document.added.values()}
        for token in tokens:
            check_text(token, "a special token")
            if not token.strip():
                raise TokwbError(f"the special token {token!r} is blank; give one such as <s>")
            if token not in ids:
                ids[token], size = size, size + 1
            new = {"id": ids[token], "content": token, **_PLAIN_FLAGS}
            added[token] = added.get(token, new) | {"special": True}
        stages = self._document.stages | {"added_tokens": list(added.values())}
        document = replace(self._document, stages=stages)
        if len(self._tokens) < len(self.vocabulary) and not document.scores:
            # With gaps, the library would number them otherwise.
            document = replace(document, listed={id_: token for token, id_ in ids.items()})
        name = f"{self.source.algo}-{size}"
        return self._tokenizer(document, name, models_beside(self.source), tokens)

    def _tokenizer(
        self, new: TokenizerJson, name: str, models: Mapping[str, Any], special: Sequence[str] = ()
    ) -> JsonTokenizer:
        """Run `new`. Its folder gets the source's settings, renumbered, and the `.model` files."""
        added = new.stages["added_tokens"]
        added.sort(key=lambda token: token["id"])
        settings = self.source.settings.renumbered(self._document.tokens, new.tokens, added)
        if special and settings.tokenizer_class:  # any other folder gets its list as it is written
            settings = settings.listing_special(special)
        files = {name: model.SerializeToString() for name, model in models.items()}
        settings = replace(settings, files={**settings.files, **files})
        parsed = new.to_json()
        return JsonTokenizer(dump(parsed).decode(), name, settings, parsed=parsed)


def _places_of_ids(document: TokenizerJson) -> Iterator[tuple[Any, Any]]:
    """Where the file names a token by id, outside its lists of tokens: a container and a key."""
    if document.model.get("unk_id") is not None:
        yield document.model, "unk_id"
    if padding := document.stages["padding"]:
        yield padding, "pad_id"
    for processor in document.steps("post_processor"):
        yield from ((processor[role], 1) for role in ("cls", "sep") if role in processor)
        for special in processor.get("special_tokens", {}).values():
            yield from ((special["ids"], place) for place in range(len(special["ids"])))


def _words(normalizer: Any, pre_tokenizer: Any, spelling: Spelling, text: str) -> list[str]:
    text = normalizer.normalize_str(text) if normalizer else text
    words = pre_tokenizer.pre_tokenize_str(text) if pre_tokenizer else [(text, None)]
    return [spelling.word(word) for word, _ in words]


def _cut_further(split: PreTokenizer, further: PreTokenizer, text: str) -> list[str]:
    return [part for word in split(text) for part in further(word)]


def _spelling_for_kernels(document: TokenizerJson) -> Spelling:
    """The document's own, made reversible. Only plain BPE learns from real bytes."""
    own = document.spelling
    if document.is_bpe and not (own.prefix or own.suffix):
        return own
    space_mark = " " if own.prefix or own.byte_level else own.space_mark
    kind = _MarkedEdges if document.is_bpe else Spelling
    return kind(space_mark=space_mark, prefix=own.prefix, suffix=own.suffix)


class _MarkedEdges(Spelling):
    """The spelling of BPE that marks the edges of words, as CLIP's does.

    To BPE, `a`, `##a` and `a</w>` are different symbols from the start. Our kernels take a symbol
    to be a character, so one at a marked edge is moved up by `_FIRST` or `_LAST` code points.
    """

    def piece(self, token: str) -> bytes:
        continues = token.startswith(self.prefix) and token != self.prefix
        text = token.removeprefix(self.prefix) if continues else token
        ends = text.endswith(self.suffix) and text != self.suffix
        text = text.removesuffix(self.suffix) if ends else text
        codes = list(map(ord, text.replace(self.space_mark, " ")))
        codes[0] |= _FIRST if self.prefix and not continues else 0
        codes[-1] |= _LAST if self.suffix and ends else 0
        return "".join(map(chr, codes)).encode()

    def token(self, piece: bytes) -> str:
        text = piece.decode()
        prefix = "" if ord(text[0]) & _FIRST else self.prefix
        suffix = self.suffix if ord(text[-1]) & _LAST else ""
        return prefix + _unmarked(text).replace(" ", self.space_mark) + suffix

    def word(self, word: str) -> str:
        has_mark = any(mark and mark in word for mark in (self.prefix, self.suffix, " "))
        if has_mark or not word or ord(max(word)) >= _PLANES:
            return ""
        return self.piece(word + self.suffix).decode()


def _unmarked(text: str) -> str:
    """`text` with the characters at its edges moved back."""
    return "".join(chr(ord(char) % _PLANES) for char in text)
