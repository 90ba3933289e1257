"""A parsed tokenizer.json, and how it spells tokens. The reader, runner and editor share both."""

import json
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from operator import itemgetter
from typing import Any, Self

import tokenizers

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats.foreign import SPACE_MARK
from tokwb.formats.huggingface._merges import merge_ids
from tokwb.formats.json_files import Document
from tokwb.formats.libraries import library_errors
from tokwb.limits import MAX_VOCAB_SIZE
from tokwb.text.notation import show_byte
from tokwb.vocabulary import EMPTY_TOKEN, Kind, Merge, Vocabulary

OUT_OF_REACH = -1e6
"""Unigram reads every token out of text, `<0x41>` too, unless its characters are far likelier."""

# The visible characters of Latin-1 stand for themselves; the other bytes count up from U+0100.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_STAND_INS = {byte: 0x100 + place for place, byte in enumerate(_INVISIBLE)}
_BYTES = {stand_in: byte for byte, stand_in in _STAND_INS.items()}


def spell_bytes(piece: bytes) -> str:
    """Write bytes in GPT-2's byte-level alphabet: `b" a"` gives `"Ġa"`."""
    return piece.decode("latin-1").translate(_STAND_INS)


def read_bytes(token: str) -> bytes:
    """The inverse of `spell_bytes`. A token outside the alphabet stands for its own text."""
    try:
        return token.translate(_BYTES).encode("latin-1")
    except UnicodeEncodeError:
        return token.encode()


@dataclass(frozen=True)
class Spelling:
    """Translates between tokens, such as `▁a`, `Ġa`, `##a` and `a</w>`, and our pieces."""

    byte_level: bool = False
    space_mark: str = " "
    prefix: str = ""
    """Before a token that continues a word."""
    suffix: str = ""
    """After a token that ends a word."""
    whole_words: bool = False

    def piece(self, token: str) -> bytes:
        """The token with real spaces and real bytes."""
        if self.prefix and token.startswith(self.prefix) and token != self.prefix:
            token = token.removeprefix(self.prefix)
        elif (self.prefix or self.whole_words) and not self.byte_level and self.space_mark == " ":
            token = " " + token
        if self.suffix and token.endswith(self.suffix):
            token = token.removesuffix(self.suffix) + " "
        if self.byte_level:
            return read_bytes(token)
        return token.replace(self.space_mark, " ").encode()

    def token(self, piece: bytes) -> str:
        """The inverse of `piece`, for a model that marks its words in one way only."""
        if self.byte_level:
            return spell_bytes(piece)
        text = piece.decode()
        if self.prefix:
            return text[1:] if text.startswith(" ") else self.prefix + text
        return text.replace(" ", self.space_mark)

    def word(self, word: str) -> str:
        """A pre-tokenizer's word, spelled as pieces are; empty if it could pass for a token."""
        if self.prefix and (not word or self.prefix in word or " " in word):
            return ""
        return self.piece(word).decode(errors="ignore")


def tokens_of(vocabulary: Vocabulary) -> list[str]:
    """Each of our pieces as `tokenizers` spells it."""
    prefix = algorithm_of(vocabulary.algo).conventions.continuation_prefix
    spelling, added = Spelling(vocabulary.rules.byte_level, prefix=prefix), set(vocabulary.added)

    def token_of(id_: int) -> str:
        piece, kind = vocabulary.pieces[id_], vocabulary.kinds[id_]
        if kind is Kind.TEXT and id_ not in added:
            return spelling.token(piece)
        if kind is Kind.BYTE:
            return show_byte(piece[0])
        return "" if kind is Kind.UNUSED and piece == EMPTY_TOKEN else piece.decode()

    return check_distinct(list(map(token_of, range(len(vocabulary)))))


def check_distinct(tokens: list[str]) -> list[str]:
    if len(set(tokens)) < len(tokens):
        twice = Counter(tokens).most_common(1)[0][0]
        raise TokwbError(f"two pieces would both be spelled {twice!r}")
    return tokens


def id_count(ids: Iterable[int]) -> int:
    """One more than the highest id. Ask before anything counts up to it."""
    size = max(ids, default=-1) + 1
    if not 0 < size <= MAX_VOCAB_SIZE:
        raise TokwbError(f"it has {size:,} ids; 1 to {MAX_VOCAB_SIZE:,} are allowed")
    return size


def load_library(text: str, exact_scores: bool = False) -> Any:
    """Load a tokenizer.json into its library."""
    with library_errors("tokenizers cannot read it", may_panic=True):
        library = tokenizers.Tokenizer.from_str(text)
    if exact_scores and isinstance(library.model, tokenizers.models.Unigram):
        library.model = exact_unigram(json.loads(text)["model"])
    return library


def exact_unigram(model: Document, **sampling: Any) -> Any:
    """The model with its exact scores. The library's JSON reader rounds them, which flips ties."""
    vocab = [(token, score) for token, score in model["vocab"]]
    return tokenizers.models.Unigram(vocab, model["unk_id"], model["byte_fallback"], **sampling)


def without_model(stages: Document) -> Any:
    """The library's tokenizer with these stages, and no vocabulary."""
    return load_library(json.dumps(stages | {"model": {"type": "BPE", "vocab": {}, "merges": []}}))


def _check_types(values: Iterable[object], *types: type) -> None:
    """Python would take `true` for an id and `"ab"` for a pair, and the library does not."""
    if not set(map(type, values)).issubset(types):
        raise TypeError


def _packed(merges: list[Any]) -> bytes:
    """As `_merges.py` has them. Older files spell a merge `"a b"`."""
    _check_types([merges], list)
    if merges and isinstance(merges[0], str):
        lines = (line.encode() for line in merges if not line.startswith("#version"))
        return b"\xff".join([*lines, b""]).replace(b" ", b"\xfe")
    _check_types(merges, list, tuple)
    return b"\xff".join(str.encode(left) + b"\xfe" + str.encode(right) for left, right in merges)


class ListedMerges:
    """A file's merges, as columns of ids. Of a pair that is listed twice, the later rank holds."""

    def __init__(self, merges: bytes | list[Any], ids: Mapping[str, int], prefix: str) -> None:
        if not isinstance(merges, bytes):
            merges = _packed(merges)
        spelled = dict(zip(map(str.encode, ids), ids.values(), strict=True)) if merges else {}
        found = merge_ids(merges, spelled, len(prefix.encode()))
        self.lefts, self.rights, self.results = found[::3], found[1::3], found[2::3]

    def latest_first(self) -> Iterator[tuple[int, int, int, int]]:
        """The fields of a `Merge` for each line."""
        columns = range(len(self.lefts)), self.lefts, self.rights, self.results
        return zip(*map(reversed, columns), strict=True)

    def __iter__(self) -> Iterator[Merge]:
        distinct = dict.fromkeys(merge[1:] for merge in self.latest_first())
        return (Merge(rank, *merge) for rank, merge in enumerate(reversed(distinct)))


@dataclass(frozen=True)
class TokenizerJson:
    """The content of a tokenizer.json, with every field present and in today's spelling."""

    stages: Document
    """The file's JSON without the model's `vocab` and `merges`."""
    listed: Mapping[int, str]
    """The model's own tokens, by id."""
    scores: Sequence[float] = ()
    merges: Iterable[Merge] = ()

    @classmethod
    def parse(cls, file: Document) -> tuple[Self, Any]:
        """Also gives the library's tokenizer without its vocabulary, which takes no time to load.

        A faulty vocabulary raises whatever Python does. The library can say what is wrong with it.
        """
        model = {"unk_id": None} | file["model"]
        emptied: Document = {"vocab": type(model["vocab"])(), "unk_id": None}
        emptied |= {"merges": []} if "merges" in model else {}
        library = load_library(json.dumps(file | {"model": model | emptied}))
        stages = json.loads(library.to_str())
        options = {name: model.get(name, default) for name, default in stages["model"].items()}
        stages["model"], vocab, merges = options, options.pop("vocab"), options.pop("merges", [])
        if isinstance(vocab, list):
            _check_types([model["unk_id"]], int, type(None))
            listed = {id_: token for id_, (token, _) in enumerate(vocab)}
            document = cls(stages, listed, scores=[float(score) for _, score in vocab])
            ids = document.ids
        else:
            _check_types(vocab.values(), int)
            ids, listed = vocab, dict(zip(array("I", vocab.values()), vocab, strict=True))
            id_count([0, *listed])
            prefix = options.get("continuing_subword_prefix") or ""
            document = cls(stages, listed, merges=ListedMerges(merges, vocab, prefix))
        "".join(ids).encode()  # each token is a string, and has no lone surrogate
        # Whatever id the file gives an added token, it gets the model's, or else the next one.
        free_ids, added = count(len(vocab)), stages["added_tokens"]
        for token in added:
            token["id"] = ids[token["content"]] if token["content"] in ids else next(free_ids)
        added.sort(key=itemgetter("id"))
        id_count([*listed, *document.added])
        return document, library

    def to_json(self) -> Document:
        """The inverse of `parse`."""
        model, listed = dict(self.model), sorted(self.listed.items())
        if model["type"] == "Unigram":
            model["vocab"] = [(token, self.scores[id_]) for id_, token in listed]
        else:
            model["vocab"] = {token: id_ for id_, token in listed}
        if self.is_bpe:
            model["merges"] = [(self.listed[m.left], self.listed[m.right]) for m in self.merges]
        return self.stages | {"model": model}

    @property
    def model(self) -> Document:
        """The model's type and options."""
        model: Document = self.stages["model"]
        return model

    @property
    def is_bpe(self) -> bool:
        return bool(self.model["type"] == "BPE")

    @cached_property
    def added(self) -> dict[int, Document]:
        """The record of each added token, by id."""
        return {token["id"]: token for token in self.stages["added_tokens"]}

    @cached_property
    def ids(self) -> dict[str, int]:
        """Of the model's own tokens."""
        return dict(zip(self.listed.values(), self.listed, strict=True))

    @cached_property
    def tokens(self) -> list[str]:
        """The token of every id, added or not. An id that the file skips has an empty one."""
        by_id = {**self.listed, **{id_: token["content"] for id_, token in self.added.items()}}
        return [by_id.get(id_, "") for id_ in range(id_count(by_id))]

    @cached_property
    def unknown_id(self) -> int | None:
        unknown = self.model.get("unk_token")
        return self.model.get("unk_id") if unknown is None else self.ids.get(unknown)

    @cached_property
    def spelling(self) -> Spelling:
        steps = self.steps("normalizer", "pre_tokenizer")
        marks = [step["replacement"] for step in steps if step["type"] == "Metaspace"]
        marks += [SPACE_MARK for step in steps if step.get("content") == SPACE_MARK]
        return Spelling(
            byte_level=any(step["type"] == "ByteLevel" for step in steps),
            space_mark=marks[0] if marks else " ",
            prefix=self.model.get("continuing_subword_prefix") or "",
            suffix=self.model.get("end_of_word_suffix") or "",
            whole_words=self.model["type"] == "WordLevel",
        )

    def steps(self, *stages: str) -> list[Document]:
        """The steps of stages such as `"normalizer"`, with nested sequences laid flat."""
        return _flattened(self.stages[stage] for stage in stages)


def _flattened(steps: Iterable[Document | None]) -> list[Document]:
    flat = []
    for step in filter(None, steps):
        members = step.get("normalizers") or step.get("pretokenizers") or step.get("processors", [])
        flat += _flattened(members) if step["type"] == "Sequence" else [step]
    return flat
