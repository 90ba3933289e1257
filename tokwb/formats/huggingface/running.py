"""A tokenizer.json on our kernels, with the ids of `tokenizers`.

The tables come straight from the file's tokens, merges and scores, as the library's own do. Its
normalizer, which needs no model, is asked about each character that appears. Only the orders of
steps that test_running.py holds to the library's ids are taken.
"""

import codecs
import json
import math
import re
import sys
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from itertools import repeat
from typing import Any, cast

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, MergeTable
from tokwb.algorithms.bpe.segmenter import parts_scanner
from tokwb.algorithms.unigram._segmenter import ScoreTable, UnigramSegmenter
from tokwb.algorithms.unigram.segmenter import FALLBACK_PENALTY
from tokwb.algorithms.wordpiece._segmenter import WordPieceSegmenter
from tokwb.formats.foreign import BYTE_OF_TOKEN
from tokwb.formats.huggingface.document import (
    ListedMerges,
    TokenizerJson,
    load_library,
    spell_bytes,
)
from tokwb.formats.json_files import Document
from tokwb.kernel._scanner import BertScanner, JoinScanner
from tokwb.kernel._trie import Trie
from tokwb.kernel._word_encoder import WordEncoder
from tokwb.limits import BERT_WORD_LIMIT, MAX_TEXT_BYTES
from tokwb.text.scanning import UNCUT, space_scanner
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import (
    DECLINED,
    NO_TOKEN,
    Spacing,
    Steps,
    UnsupportedError,
    require,
    unicode_flags,
)
from tokwb.vocabulary import sums_exactly

_ALPHABET = spell_bytes(bytes(range(256)))
_NORMAL_FORMS = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
_BY_CLUSTER = {*_NORMAL_FORMS, "BertNormalizer", "Nmt", "Precompiled", "StripAccents"}
_OTHER_WHITE_SPACE = re.compile(r"[^\S\x1c-\x20]")  # than the space, as Rust has it
# A score of up to 19 digits, past which the library's parser has other rules.
_SCORE = re.compile(
    rb'",\s*(?=-?(?:0\.0*)?[\d.]{1,19}[\se\]])(-?\d+)\.?(\d{0,30})(?:e-(\d\d?))?\s*\]'
)
_SPACE = {"String": " "}


class KernelRun:
    def __init__(self, document: TokenizerJson, content: bytes | None) -> None:
        """`content` is the file, if the library is loaded from that. Raises `UnsupportedError`."""
        self._document, self._content, self._mark = document, content, document.spelling.space_mark
        self._ids = dict(zip(document.listed.values(), document.listed, strict=True))
        self._learn: Callable[[str], None] = lambda characters: None
        self._fused_id = NO_TOKEN
        self._read_normalizer(deque(document.steps("normalizer")))
        self._read_pre_tokenizer(deque(document.steps("pre_tokenizer")))
        models = {"BPE": self._bpe, "Unigram": self._unigram, "WordPiece": self._wordpiece}
        require(document.model["type"] in models)
        self._pieces = self._spell_pieces()
        new_words = models[document.model["type"]]()
        self._steps = Steps(
            normalize=self._normalize,
            flags_of=self._flags_of,
            after_normalizer=self._after_normalizer,
            before_words=self._before_words,
            new_words=new_words,
            fused_id=self._fused_id,
            id_count=max([*document.added, *document.listed]) + 1,
        )
        self._added = self._added_tokens()

    def encoders(self, by_library: Callable[[str], list[int]], reads_special: bool) -> Encoders:
        """A special token that is not to be read still hides others that it overlaps."""
        found: tuple[dict[bytes, int], dict[bytes, int]] = {}, {}
        for tokens, listed in zip(found, self._added, strict=True):
            if reads_special or not all(token["special"] for token in listed.values()):
                tokens |= {text: _id_of(token, reads_special) for text, token in listed.items()}
        if not self._document.is_bpe:  # such a model finds a reserved token by its spelling
            special = (id_ for id_, token in self._document.added.items() if token["special"])
            for id_ in (*special, self._document.unknown_id):
                token = self._document.listed.get(id_, "").removeprefix("##")
                require(self._mark not in token and " " not in token)
                if token:
                    found[1].setdefault(token.encode(), DECLINED)
        return self._steps.encoders(*found, by_library)

    # The steps before the model. A space stands for its mark, so a literal mark is declined.

    def _read_normalizer(self, steps: deque[Document]) -> None:
        by_cluster = []
        while steps and steps[0]["type"] in _BY_CLUSTER:
            by_cluster.append(steps.popleft())
        stages = {"normalizer": {"type": "Sequence", "normalizers": by_cluster}}
        self._normalizer = _without_model(stages).normalizer if by_cluster else None
        self._has_only_forms = all(step["type"] in _NORMAL_FORMS for step in by_cluster)
        strip, runs = _take(steps, type="Strip"), {"Regex": " {2,}"}
        self._marks_runs = self._mark != " " and _take(steps, pattern=runs, content=self._mark)
        self._after_normalizer = Spacing(
            collapse=bool(self._marks_runs or _take(steps, pattern=runs, content=" ")),
            strip_left=strip.get("strip_left", False),
            strip_right=strip.get("strip_right", False),
            prefix=bool(_take(steps, type="Prepend", prepend=self._mark)),
        )
        self._marks_spaces = bool(_take(steps, pattern=_SPACE, content=self._mark))
        require(not steps)

    def _read_pre_tokenizer(self, steps: deque[Document]) -> None:
        spacing, spelling = self._after_normalizer, self._document.spelling
        self._before_words, self._splits_white, self._cuts_at_spaces = Spacing(), False, False
        if spelling.byte_level or self._document.model["type"] == "WordPiece":
            require(self._mark == " " and not any(spacing))
            adds_space = [bool(step.get("add_prefix_space")) for step in steps]
            require(not any(adds_space[1:]))
            self._before_words = Spacing(prefix_if_lacking=any(adds_space))
            return
        if self._marks_spaces and self._mark != " ":
            _take(steps, type="Split", pattern=_SPACE, invert=False)  # no space is left to split at
        self._splits_white = splits = bool(_take(steps, type="WhitespaceSplit"))
        metaspace = _take(steps, type="Metaspace", replacement=self._mark)
        scheme = metaspace.get("prepend_scheme", "never")
        self._cuts_at_spaces = metaspace.get("split", False)
        require(not steps and (metaspace or self._marks_spaces or self._mark == " "))
        if splits:  # the same as one space between words, unless some spaces are marks by then
            require(scheme == "always" and self._cuts_at_spaces)
            require(not (self._marks_runs or self._marks_spaces or spacing.prefix))
            self._after_normalizer = spacing._replace(collapse=True)
        # The library knows the start of a text by its offset, which a normalizer may move.
        require(scheme != "first" or not (self._normalizer or any(spacing)))
        self._before_words = Spacing(
            strip_left=splits,
            strip_right=splits,
            prefix_if_lacking=scheme != "never",
            prefix_only_first=scheme == "first",
        )

    def _normalize(self, cluster: str) -> str | None:
        text: str = self._normalizer.normalize_str(cluster) if self._normalizer else cluster
        if self._splits_white:
            text = _OTHER_WHITE_SPACE.sub(" ", text)
        strips = self._after_normalizer.strip_left or self._after_normalizer.strip_right
        has_mark = self._mark != " " and self._mark in text
        if has_mark or (strips and _OTHER_WHITE_SPACE.search(text)):
            return None
        self._learn(text)
        return text

    def _flags_of(self, character: str) -> int:
        is_inert = not self._normalizer or (self._has_only_forms and character.isascii())
        return 0 if is_inert else unicode_flags(character)

    def _added_tokens(self) -> tuple[dict[bytes, Document], dict[bytes, Document]]:
        """By the text that the library looks for: before it normalises, and after."""
        raw, normalized = {}, {}
        whole = _without_model({"normalizer": self._document.stages["normalizer"]}).normalizer
        for token in self._document.added.values():
            if not token["normalized"]:
                raw[token["content"].encode()] = token
                continue
            text = whole.normalize_str(token["content"]) if whole else token["content"]
            spaced = text.replace(self._mark, " ")
            if spaced != "".join(spaced.split()):  # it must match spaces as we have them
                is_mixed = self._mark != " " and any(self._after_normalizer)
                require((self._marks_spaces or not is_mixed) and not self._splits_white)
            spelled = (spaced if self._marks_spaces else text).encode()
            require(spelled and spelled not in normalized)
            normalized[spelled] = token
        return raw, normalized

    # The model. Each kind gives a function that makes one thread's encoder of words.

    def _spell_pieces(self) -> list[bytes]:
        """The piece of each of `_ids`, or none for a token that no word can hold."""
        spelling, tokens = self._document.spelling, self._ids
        if spelling.byte_level:
            table, encode = codecs.charmap_build(_ALPHABET), codecs.charmap_encode
            pieces = map(encode, tokens, repeat("ignore"), repeat(table))
            return [piece if len(piece) == length else b"" for piece, length in pieces]
        if spelling.prefix:
            return [
                b"" if " " in t else (t[2:] if t[:2] == "##" else " " + t).encode() for t in tokens
            ]
        mark = self._mark
        return [b"" if " " in t and mark != " " else t.replace(mark, " ").encode() for t in tokens]

    def _piece_ids(self) -> dict[bytes, int]:
        ids = dict(zip(self._pieces, self._ids.values(), strict=True))
        ids.pop(b"", None)
        return ids

    def _bpe(self) -> Callable[[], WordEncoder]:
        model, spelling = self._document.model, self._document.spelling
        merges = cast(ListedMerges, self._document.merges)
        require(not (spelling.prefix or spelling.suffix))
        if spelling.byte_level:
            return self._byte_level_bpe(merges)
        byte_ids = self._fallback_ids(model["fuse_unk"])
        require(
            not model["ignore_merges"] and set(byte_ids).isdisjoint(merges.lefts + merges.rights)
        )
        characters = {ord(token): id_ for token, id_ in self._ids.items() if len(token) == 1}
        characters[ord(" ")] = self._ids[self._mark]
        table = MergeTable(merges.latest_first(), characters, byte_ids, {})
        return self._words_of_characters(partial(BpeSegmenter, table), is_exact=True)

    def _byte_level_bpe(self, merges: ListedMerges) -> Callable[[], WordEncoder]:
        from tokwb.formats.huggingface.word_cutting import word_cutter

        model = self._document.model
        if not (cutter := word_cutter(self._document.steps("pre_tokenizer"))):
            raise UnsupportedError
        byte_ids = [self._ids.get(stand_in, NO_TOKEN) for stand_in in _ALPHABET]
        drops_bytes = model["unk_token"] is None and not model["byte_fallback"]
        require(drops_bytes or NO_TOKEN not in byte_ids[:0xC0] + byte_ids[0xC2:0xF5])
        self._learn, is_whole = cutter.learn, model["ignore_merges"]
        table = MergeTable(
            merges.latest_first(), {}, byte_ids, self._piece_ids() if is_whole else {}
        )
        parts = cache(lambda: parts_scanner(self._piece_ids(), BpeSegmenter(table), is_whole))
        return lambda: WordEncoder(cutter.new_scanner(), BpeSegmenter(table), self._pieces, parts)

    def _unigram(self) -> Callable[[], WordEncoder]:
        document = self._document
        require(not document.spelling.byte_level and document.unknown_id is not None)
        scores = _as_the_library_reads(self._content) if self._content else document.scores
        require(len(scores) == len(self._ids) == len(document.scores) and min(scores) <= 0)
        fallback = min(scores) - FALLBACK_PENALTY
        table = ScoreTable(self._piece_ids(), scores, self._fallback_ids(fuses=True), fallback)
        if sums_exactly(scores):
            return self._words_of_characters(partial(UnigramSegmenter, table), is_exact=True)
        # A step of a sum is rounded by at most the last bit of the largest sum.
        error = math.ulp(MAX_TEXT_BYTES * max(-fallback, *scores))
        return self._words_of_characters(partial(UnigramSegmenter, table, 0, error), is_exact=False)

    def _words_of_characters(
        self, new_segmenter: Callable[[], object], is_exact: bool
    ) -> Callable[[], WordEncoder]:
        """Unless `is_exact`, a word's ids may depend on the sum of the scores before it."""
        joins = cache(lambda: JoinScanner(self._pieces, by_byte=False))
        if is_exact and not self._cuts_at_spaces:
            return lambda: WordEncoder(joins(), new_segmenter(), self._pieces)
        scanner = space_scanner() if self._cuts_at_spaces else UNCUT
        return lambda: WordEncoder(scanner, new_segmenter(), self._pieces, joins)

    def _fallback_ids(self, fuses: bool) -> list[int]:
        """What each byte of a character without a piece gives."""
        document = self._document
        require(self._mark in self._ids)  # or it would fall back to its own bytes, not a space's
        if document.model["byte_fallback"]:
            require(all(token in self._ids for token in BYTE_OF_TOKEN))
            return [self._ids[token] for token in BYTE_OF_TOKEN]
        require(document.unknown_id is not None)
        self._fused_id = document.unknown_id if fuses else NO_TOKEN
        continuing = range(0x80, 0xC0) if not fuses else ()
        return [NO_TOKEN if byte in continuing else document.unknown_id for byte in range(256)]

    def _wordpiece(self) -> Callable[[], WordEncoder]:
        document, roles = self._document, bytearray(sys.maxunicode + 1)
        require(document.steps("pre_tokenizer") == [{"type": "BertPreTokenizer"}])
        require(document.spelling.prefix == "##" and document.unknown_id is not None)
        require(document.model["max_input_chars_per_word"] == BERT_WORD_LIMIT)
        cut = _without_model({"pre_tokenizer": document.stages["pre_tokenizer"]}).pre_tokenizer

        def learn(characters: str) -> None:
            for character in characters:  # the roles of `BertScanner`: in a word, white, or alone
                roles[ord(character)] = (0, 2, 1)[len(cut.pre_tokenize_str(f"a{character}a")) - 1]

        learn(bytes(range(0x80)).decode())
        self._learn, scanner, pieces = learn, BertScanner(roles), self._piece_ids()
        pieces.pop(b" ", None)
        new_segmenter = partial(WordPieceSegmenter, Trie(pieces), document.unknown_id)
        return lambda: WordEncoder(scanner, new_segmenter(), self._pieces)


def _take(steps: deque[Document], **like: object) -> Document:
    """Remove and return the first step if it has these fields."""
    return steps.popleft() if steps and like.items() <= steps[0].items() else {}


def _without_model(stages: Document) -> Any:
    return load_library(json.dumps(stages | {"model": {"type": "BPE", "vocab": {}, "merges": []}}))


def _id_of(token: Document, reads_special: bool) -> int:
    """The library sees to a token that depends on its neighbours."""
    has_flags = token["lstrip"] or token["rstrip"] or token["single_word"]
    return DECLINED if has_flags or (token["special"] and not reads_special) else token["id"]


def _as_the_library_reads(content: bytes) -> list[float]:
    """The scores of a unigram model, whose last bits decide between `0 00` and `00 0`.

    The library's parser rounds twice: the digits to a float, and that divided by a power of ten.
    """
    powers = [float(f"1e{power}") for power in range(130)]
    return [
        int(whole + fraction) / powers[len(fraction) + int(exponent or 0)]
        for whole, fraction, exponent in _SCORE.findall(content)
    ]
