"""A tokenizer.json on our kernels, with the ids of `tokenizers`.

The tables come straight from the file's tokens, merges and scores, as the library's own do. Its
normalizer, which needs no model, is asked about each character that appears. Only the orders of
steps that test_running.py holds to the library's ids are taken.
"""

import codecs
import json
import re
import sys
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from tokwb.algorithms.bpe._segmenter import BpeSegmenter, MergeTable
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
from tokwb.formats.huggingface.word_cutting import word_cutter
from tokwb.formats.json_files import Document
from tokwb.kernel._scanner import BertScanner, JoinScanner, Scanner
from tokwb.kernel._trie import Trie
from tokwb.kernel._word_encoder import WordEncoder
from tokwb.limits import BERT_WORD_LIMIT
from tokwb.text.scanning import UNCUT, space_scanner
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import DECLINED, NO_TOKEN, Spacing, Steps, require, unicode_flags
from tokwb.vocabulary import sums_exactly

_ALPHABET = spell_bytes(bytes(range(256)))
_NORMAL_FORMS = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
_BY_CLUSTER = {*_NORMAL_FORMS, "BertNormalizer", "Nmt", "Precompiled", "StripAccents"}
_OTHER_WHITE_SPACE = re.compile(r"[^\S\x1c-\x20]")  # than the space, as Rust has it
_SCORE = re.compile(rb'",\s*(-?\d+)\.?(\d*)(?:[eE]([-+]?\d+))?\s*\]')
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
        new_scanner, new_segmenter = models[document.model["type"]]()
        self._steps = Steps(
            normalize=self._normalize,
            flags_of=self._flags_of,
            after_normalizer=self._after_normalizer,
            before_words=self._before_words,
            new_words=lambda: WordEncoder(new_scanner(), new_segmenter(), self._pieces),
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
        self._by_cluster = []
        while steps and steps[0]["type"] in _BY_CLUSTER:
            self._by_cluster.append(steps.popleft())
        stages = {"normalizer": {"type": "Sequence", "normalizers": self._by_cluster}}
        self._normalizer = _without_model(stages).normalizer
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
        require(scheme != "first" or not (self._by_cluster or any(spacing)))
        self._before_words = Spacing(
            strip_left=splits,
            strip_right=splits,
            prefix_if_lacking=scheme != "never",
            prefix_only_first=scheme == "first",
        )

    def _normalize(self, cluster: str) -> str | None:
        text: str = self._normalizer.normalize_str(cluster)
        if self._splits_white:
            text = _OTHER_WHITE_SPACE.sub(" ", text)
        strips = self._after_normalizer.strip_left or self._after_normalizer.strip_right
        has_mark = self._mark != " " and self._mark in text
        if has_mark or (strips and _OTHER_WHITE_SPACE.search(text)):
            return None
        self._learn(text)
        return text

    def _flags_of(self, character: str) -> int:
        kinds = {step["type"] for step in self._by_cluster}
        is_inert = not kinds or (character.isascii() and kinds <= _NORMAL_FORMS)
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

    # The model. Each gives the makers of a thread's scanner and segmenter.

    def _spell_pieces(self) -> list[bytes]:
        """The piece of each of `_ids`, or none for a token that no word can hold."""
        spelling, tokens = self._document.spelling, self._ids
        if spelling.byte_level:
            table, encode = codecs.charmap_build(_ALPHABET), codecs.charmap_encode
            pieces = (encode(token, "ignore", table) for token in tokens)
            return [piece if len(piece) == length else b"" for piece, length in pieces]
        if self._mark == " " and not spelling.prefix:
            return list(map(str.encode, tokens))
        return [b"" if " " in token else spelling.piece(token) for token in tokens]

    def _piece_ids(self) -> dict[bytes, int]:
        ids = dict(zip(self._pieces, self._ids.values(), strict=True))
        ids.pop(b"", None)
        return ids

    def _bpe(self) -> tuple[Callable[[], Scanner], Callable[[], object]]:
        document = self._document
        model, spelling, merges = document.model, document.spelling, document.merges
        require(not (spelling.prefix or spelling.suffix))
        assert isinstance(merges, ListedMerges)
        if spelling.byte_level:
            cutter = word_cutter(self._document.steps("pre_tokenizer"))
            drops_bytes = model["unk_token"] is None and not model["byte_fallback"]
            require(cutter and (drops_bytes or self._has_bytes()))
            assert cutter
            self._learn, new_scanner, characters = cutter.learn, cutter.new_scanner, {}
            byte_ids = [self._ids.get(stand_in, NO_TOKEN) for stand_in in _ALPHABET]
        else:
            byte_ids = self._fallback_ids(model["fuse_unk"])
            merged = {*merges.lefts, *merges.rights}
            require(not model["ignore_merges"] and merged.isdisjoint(byte_ids))
            new_scanner, characters = self._scanner_of_characters(True), self._character_ids()
        whole_words = self._piece_ids() if model["ignore_merges"] else {}
        table = MergeTable(merges.latest_first(), characters, byte_ids, whole_words)
        return new_scanner, partial(BpeSegmenter, table)

    def _has_bytes(self) -> bool:
        return all(byte in self._ids for byte in _ALPHABET[:0xC0] + _ALPHABET[0xC2:0xF5])

    def _character_ids(self) -> dict[int, int]:
        ids = {ord(token): id_ for token, id_ in self._ids.items() if len(token) == 1}
        return ids | {ord(" "): self._ids[self._mark]}

    def _unigram(self) -> tuple[Callable[[], Scanner], Callable[[], object]]:
        require(not self._document.spelling.byte_level and self._document.unknown_id is not None)
        scores = _as_the_library_reads(self._content) if self._content else self._document.scores
        require(len(scores) == len(self._ids) == len(self._document.scores) and min(scores) <= 0)
        byte_ids = self._fallback_ids(fuses=True)
        table = ScoreTable(self._piece_ids(), scores, byte_ids, min(scores) - FALLBACK_PENALTY)
        return self._scanner_of_characters(sums_exactly(scores)), partial(UnigramSegmenter, table)

    def _scanner_of_characters(self, may_cut_anywhere: bool) -> Callable[[], Scanner]:
        """Sums that are rounded depend on where they start, so they must start as the library's."""
        require(self._mark in self._ids)  # or it would fall back to its own bytes, not a space's
        if self._cuts_at_spaces:
            return space_scanner
        scanner = JoinScanner(self._pieces, False) if may_cut_anywhere else UNCUT
        return lambda: scanner

    def _fallback_ids(self, fuses: bool) -> list[int]:
        """What each byte of a character without a piece gives."""
        document = self._document
        if document.model["byte_fallback"]:
            require(all(token in self._ids for token in BYTE_OF_TOKEN))
            return [self._ids[token] for token in BYTE_OF_TOKEN]
        require(document.unknown_id is not None)
        self._fused_id = document.unknown_id if fuses else NO_TOKEN
        continuing = range(0x80, 0xC0) if not fuses else ()
        return [NO_TOKEN if byte in continuing else document.unknown_id for byte in range(256)]

    def _wordpiece(self) -> tuple[Callable[[], Scanner], Callable[[], object]]:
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
        return lambda: scanner, partial(WordPieceSegmenter, Trie(pieces), document.unknown_id)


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
    scores = []
    for whole, fraction, exponent in _SCORE.findall(content):
        digits, power = int(whole + fraction), int(exponent or 0) - len(fraction)
        require(abs(digits) < 2**64 and abs(power) < 100)
        scores.append(digits * float(10**power) if power > 0 else digits / float(10**-power))
    return scores
