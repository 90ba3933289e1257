"""tiktoken's ranks: a line for each piece, with its bytes in base 64 and its id, which is its rank.

tiktoken joins whichever two neighbours spell the piece of lowest rank, so every way to cut a piece
in two is a merge. A word that is a piece needs no merges at all. Our own kernels run such a model,
and tiktoken checks what is written.
"""

import hashlib
import os
import re
from base64 import b64decode, b64encode
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from tokwb.errors import TokwbError, import_extra
from tokwb.formats.foreign import EncodeMany, Limit, unicode_limits
from tokwb.formats.huggingface.settings import with_settings
from tokwb.formats.json_files import dump, read_json
from tokwb.formats.libraries import library_errors
from tokwb.formats.table import Export, ModelFile, Request
from tokwb.formats.verification import check_cuts, imported, pattern_probes
from tokwb.limits import MAX_PIECE_BYTES, MAX_VOCAB_SIZE
from tokwb.text import patterns
from tokwb.text.normalizing import check_text
from tokwb.text.rules import TextRules
from tokwb.tokenizer.making import trusting_tokenizer, validate
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import EMPTY_TOKEN, Kind, Merge, Vocabulary

Ranks = Mapping[bytes, int]

END_OF_TEXT = "<|endoftext|>"
_EMPTY_SPELLING = b"="
_ENCODING_SUFFIX = ".json"
"""`a.tiktoken` has its pattern and special tokens in `a.tiktoken.json`."""
_USUAL_ROLES = {
    "bos": ("<|begin_of_text|>", "<|startoftext|>", "<s>"),
    "eos": ("<|end_of_text|>", END_OF_TEXT, "</s>"),
    "pad": ("<|finetune_right_pad_id|>", "<pad>"),
}
# tiktoken's own spellings, with possessive repeats that `tokenizers` would misread.
_R50K = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
    r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)


class Encoding(NamedTuple):
    """What ranks need beside them. The names are the arguments of `tiktoken.Encoding`."""

    pat_str: str
    special_tokens: Mapping[str, int]


def _from_id(first: int, names: list[str]) -> dict[str, int]:
    return {f"<|{name}|>": id_ for id_, name in enumerate(names, first)}


def _llama_3_names() -> list[str]:
    reserved = [f"reserved_special_token_{number}" for number in range(246)]
    in_use = "finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag"
    return ["begin_of_text", "end_of_text", *reserved[:2], *in_use.split(), "image", *reserved[2:]]


_PUBLISHED = {
    "306cd27f03c1a714": Encoding("gpt2", {END_OF_TEXT: 50256}),
    "223921b76ee99bde": Encoding(
        "cl100k",
        _from_id(100257, ["endoftext", "fim_prefix", "fim_middle", "fim_suffix"])
        | {"<|endofprompt|>": 100276},
    ),
    "446a9538cb6c348e": Encoding("o200k", {END_OF_TEXT: 199999, "<|endofprompt|>": 200018}),
    "82e9d31979e92ab9": Encoding("llama3", _from_id(128000, _llama_3_names())),
    "b2b1b8dfb5cc5f02": Encoding(
        "qwen",
        _from_id(151643, ["endoftext", "im_start", "im_end", *(f"extra_{n}" for n in range(205))]),
    ),
}
"""What their makers' code gives to published ranks, by the start of the file's SHA-256."""


def read(file: ModelFile) -> Tokenizer:
    ranks = read_ranks(file.content.removeprefix(BOM_UTF8))
    encoding = _known_encoding(file.path, ranks)
    if file.pattern is not None:
        special = encoding.special_tokens if encoding else {}
        encoding = Encoding(patterns.given_pattern(file.pattern), special)
    if encoding is None:
        raise TokwbError(
            "it holds tiktoken's ranks, and so lacks its pattern. Give that once, as a regular "
            f"expression or one of {', '.join(patterns.NAMED_PATTERNS)}: "
            f"tokwb convert -m {file.path} --pattern PATTERN -o NAME.tokwb.json"
        )
    vocabulary = with_settings(to_vocabulary(ranks, encoding), file.settings.merged)
    return ranks_tokenizer(vocabulary, file.name)


def _known_encoding(path: str, ranks: Ranks) -> Encoding | None:
    """From the file beside the ranks, or else their publisher's."""
    if not os.path.isfile(path := path + _ENCODING_SUFFIX):
        return _PUBLISHED.get(hashlib.sha256(serialize(ranks)).hexdigest()[:16])
    match read_json(path):
        case {"pat_str": str(pattern), "special_tokens": dict(special)}:
            return Encoding(pattern, special)
    raise TokwbError(f"{path} must hold a string, pat_str, and an object, special_tokens")


def read_named(name: str, spec: str) -> Tokenizer:
    """An encoding that tiktoken or one of its plug-ins knows. tiktoken downloads and caches it."""
    tiktoken = import_extra("tiktoken", extra="tiktoken", purpose=spec)
    if name not in (known := tiktoken.list_encoding_names()):
        raise TokwbError(f"tiktoken knows no encoding {name!r}; it has {', '.join(known)}")
    with library_errors(f"tiktoken cannot fetch {name}; connect, or give the path of a copy"):
        library = tiktoken.get_encoding(name)
    # These attributes are private, but tiktoken's own README builds new encodings from them.
    encoding = Encoding(library._pat_str, library._special_tokens)
    return ranks_tokenizer(to_vocabulary(library._mergeable_ranks, encoding), spec)


def ranks_tokenizer(vocabulary: Vocabulary, name: str) -> Tokenizer:
    """Validates all but the merges, which were made from the pieces and would double the time."""
    validate(replace(vocabulary, merges=()))
    return trusting_tokenizer(vocabulary, name)


def read_ranks(content: bytes) -> dict[bytes, int]:
    """What tiktoken's loader gives, which would also leave a copy of the file in its cache."""
    if content.count(b"\n") > MAX_VOCAB_SIZE:
        raise TokwbError(f"it has over {MAX_VOCAB_SIZE:,} lines, the limit for a vocabulary")
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(content.splitlines(), 1):
        if not line.strip():
            continue
        try:
            spelled, rank = line.split()
            piece = b"" if spelled == _EMPTY_SPELLING else b64decode(spelled, validate=True)
            if ranks.setdefault(piece, int(rank)) != int(rank):
                raise TokwbError(f"line {number} repeats the piece of rank {ranks[piece]}")
        except ValueError:
            raise TokwbError(f"line {number} is not a piece in base 64 and then a rank") from None
    return ranks


def to_vocabulary(ranks: Ranks, encoding: Encoding) -> Vocabulary:
    """An id that is neither a rank nor a special token's is unused."""
    ids = [*ranks.values(), *encoding.special_tokens.values()]
    if not all(type(id_) is int and 0 <= id_ < MAX_VOCAB_SIZE for id_ in ids):
        raise TokwbError(f"an id is not a whole number from 0 to {MAX_VOCAB_SIZE - 1:,}")
    entries = {
        id_: (piece, Kind.TEXT) if piece else (EMPTY_TOKEN, Kind.UNUSED)
        for piece, id_ in ranks.items()
    }
    if len(entries) < len(ranks) or not entries.keys().isdisjoint(ids[len(ranks) :]):
        raise TokwbError("two of its tokens have the same id")
    for token, id_ in encoding.special_tokens.items():  # of two names for one id, the first stays
        entries.setdefault(id_, (token.encode(errors="replace"), Kind.SPECIAL))
    rows = [
        entries.get(id_) or (f"[gap{id_}]".encode(), Kind.UNUSED)
        for id_ in range(max(ids, default=0) + 1)
    ]
    pieces, kinds = zip(*rows, strict=True)
    pattern = _our_pattern(encoding.pat_str, ranks)
    return Vocabulary(
        algo="bpe",
        pieces=pieces,
        kinds=kinds,
        merges=merges_of(ranks),
        rules=TextRules(first_space=False, word_rule="pattern", pattern=pattern, byte_level=True),
        roles={
            role: encoding.special_tokens[token]
            for role, usual in _USUAL_ROLES.items()
            for token in reversed(usual)
            if token in encoding.special_tokens
        },
        origin={"library": "tiktoken"},
        ignore_merges=True,
    )


def merges_of(ranks: Ranks) -> tuple[Merge, ...]:
    """Every way to cut a piece into two pieces, as a merge with the rank of the whole."""
    if max(map(len, ranks), default=0) > MAX_PIECE_BYTES:
        raise TokwbError(f"it has a piece of over {MAX_PIECE_BYTES} bytes, the limit")
    rank_of = ranks.get
    merges = [
        (rank, left, right, rank)
        for piece, rank in ranks.items()
        for cut in range(1, len(piece))
        if (left := rank_of(piece[:cut])) is not None
        and (right := rank_of(piece[cut:])) is not None
    ]
    return tuple(map(Merge._make, sorted(merges)))


def _our_pattern(pattern: str, ranks: Ranks) -> str:
    """A named pattern where one gives the same ids, since those are fast and export everywhere."""
    check_text(pattern, "its pattern")
    if pattern == _R50K:
        pattern = "gpt2"
    # This spelling leaves white space whole at the end of a text, where ours cuts it after the last
    # line end. Only a piece that goes on past its last line end could tell the two apart.
    if pattern == _CL100K and not any(map(re.compile(rb"[\r\n][^\r\n]+\Z").search, ranks)):
        pattern = "cl100k"
    return patterns.NAMED_PATTERNS.get(pattern, pattern)


def write(request: Request) -> Export:
    ranks, encoding, limits = as_ranks(request.source)
    vocabulary, beside = request.source.vocabulary, request.path + _ENCODING_SUFFIX
    if vocabulary.empty_id is not None:  # Whisper numbers its special tokens on from this rank
        ranks = {**ranks, b"": vocabulary.empty_id}
    content = serialize(ranks)
    statement = (
        f"The file holds only ranks. {beside} has the other arguments of tiktoken.Encoding: "
        f"special_tokens, and the pattern {encoding.pat_str}"
    )
    return Export(
        {request.path: content, beside: dump(encoding._asdict())},
        tiktoken_encoder(read_ranks(content), encoding),
        [*limits, Limit(statement), *unicode_limits(vocabulary)],
        reported={"pattern": encoding.pat_str, "special_tokens": request.source.special_tokens},
    )


def serialize(ranks: Ranks) -> bytes:
    lines = ((b64encode(piece) or _EMPTY_SPELLING, rank) for piece, rank in ranks.items())
    return b"".join(b"%s %d\n" % line for line in lines)


def as_ranks(source: Tokenizer) -> tuple[Ranks, Encoding, list[Limit]]:
    """Any model as the arguments of `tiktoken.Encoding`, or an error that says what is missing."""
    if not source.vocabulary.rules.byte_level:
        raise TokwbError(".tiktoken holds only byte-level BPE; train one with `byte_level=True`")
    vocabulary, limits = imported(source)
    lacks = {
        "normalise or lower-case": vocabulary.rules.normalizes,
        "add a first space": vocabulary.rules.first_space,
        "cut out added tokens that are not special": vocabulary.added,
        "do without a piece for every byte": -1 in vocabulary.byte_ids(),
    }
    for ability, is_needed in lacks.items():
        if is_needed:
            raise TokwbError(f"tiktoken cannot {ability}; use tokenizer.json")
    pattern = patterns.as_one_pattern(vocabulary.rules.pattern, vocabulary.rules.digits)
    if not pattern:
        raise TokwbError("tiktoken cuts text by one pattern, and this has none; use tokenizer.json")
    special = {piece.decode(): id_ for piece, id_ in vocabulary.ids_of_kind(Kind.SPECIAL).items()}
    return vocabulary.ids_of_kind(Kind.TEXT), Encoding(pattern, special), limits


def tiktoken_encoder(ranks: Ranks, encoding: Encoding) -> EncodeMany:
    """The ranks as tiktoken itself runs them."""
    tiktoken = import_extra("tiktoken", extra="tiktoken", purpose="checking the ranks")
    if not patterns.named_pattern(encoding.pat_str):
        _check_pattern(encoding.pat_str, tiktoken)
    with library_errors("tiktoken cannot read the result", may_panic=True):
        library = tiktoken.Encoding("result", mergeable_ranks=ranks, **encoding._asdict())

    @library_errors("tiktoken cannot run the result", may_panic=True)
    def encode(texts: list[str]) -> list[list[int]]:
        return list(map(library.encode_ordinary, texts))

    return encode


def _check_pattern(pattern: str, tiktoken: Any) -> None:
    """tiktoken shows no cuts. But if each of our words is a piece, its tokens are its words."""
    words = chain.from_iterable(map(patterns.pattern_splitter(pattern), pattern_probes(pattern)))
    pieces = dict.fromkeys([*(bytes([value]) for value in range(256)), *map(str.encode, words)])
    ranks = {piece: rank for rank, piece in enumerate(pieces)}
    with library_errors(f"tiktoken cannot run the pattern {pattern!r}", may_panic=True):
        library = tiktoken.Encoding("", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
        texts = [piece.decode(errors="replace") for piece in pieces]
        check_cuts(pattern, "tiktoken", lambda t: [texts[i] for i in library.encode_ordinary(t)])
