"""The steps of a tokenizer.json on our kernels, with the ids of `tokenizers`.

Its normalizer, which needs no model, is asked about each character that appears. A space stands
for the model's mark, such as `▁`, so a text with a literal mark is declined. Only the orders of
steps that test_running.py holds to the library's ids are taken.
"""

import re
from collections import deque
from collections.abc import Callable

from tokwb.formats.huggingface.document import TokenizerJson, without_model
from tokwb.formats.huggingface.model_tables import words_of
from tokwb.formats.json_files import Document
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.pipeline import ATTACHES, DECLINED, Spacing, Steps, require, unicode_flags

_NORMAL_FORMS = {"NFC", "NFD", "NFKC", "NFKD", "Lowercase"}
_BY_CLUSTER = {*_NORMAL_FORMS, "BertNormalizer", "Nmt", "Precompiled", "StripAccents"}
_OTHER_WHITE_SPACE = re.compile(r"[^\S\x1c-\x20]")  # than the space, as Rust has it
_SPACE, _SPACES = {"String": " "}, {"Regex": " {2,}"}


class KernelRun:
    def __init__(self, document: TokenizerJson, content: bytes | None) -> None:
        """`content` is the file, if the library is loaded from that. Raises `UnsupportedError`."""
        self._document, self._mark = document, document.spelling.space_mark
        steps = deque(document.steps("normalizer"))
        self._read_cluster_steps(steps)
        self._read_space_steps(steps)
        before_words, cuts_at_spaces = self._read_pre_tokenizer()
        self._added = self._added_tokens()
        words = words_of(document, content, cuts_at_spaces)
        self._learn = words.learn
        self._steps = Steps(
            normalize=self._normalize,
            flags_of=self._flags_of,
            after_normalizer=self._spacing,
            before_words=before_words,
            new_words=words.new_encoder,
            fused_id=words.fused_id,
            id_count=max(*document.added, max(document.listed), 0) + 1,
        )

    def encoders(self, by_library: Callable[[str], list[int]], reads_special: bool) -> Encoders:
        """A special token that is not to be read still hides others that it overlaps."""
        raw, normalized = (
            {text: _id_of(token, reads_special) for text, token in tokens.items()}
            if reads_special or not all(token["special"] for token in tokens.values())
            else {}
            for tokens in self._added
        )
        return self._steps.encoders(raw, self._reserved_tokens() | normalized, by_library)

    def _read_cluster_steps(self, steps: deque[Document]) -> None:
        # ALBERT and XLNet first make one sign of two quotation marks.
        taken = [_take(steps, pattern={"String": 2 * sign}, content='"') for sign in "`'"]
        self._attaching = "`'" if any(taken) else ""
        while steps and steps[0]["type"] in _BY_CLUSTER:
            taken.append(steps.popleft())
        taken = list(filter(None, taken))
        stages = {"normalizer": {"type": "Sequence", "normalizers": taken}}
        self._normalizer = without_model(stages).normalizer if taken else None
        self._has_only_forms = all(step["type"] in _NORMAL_FORMS for step in taken)

    def _read_space_steps(self, steps: deque[Document]) -> None:
        strip = _take(steps, type="Strip")
        self._marks_runs = self._mark != " " and _take(steps, pattern=_SPACES, content=self._mark)
        self._spacing = Spacing(
            collapse=bool(self._marks_runs or _take(steps, pattern=_SPACES, content=" ")),
            strip_left=strip.get("strip_left", False),
            strip_right=strip.get("strip_right", False),
            prefix=bool(_take(steps, type="Prepend", prepend=self._mark)),
        )
        self._marks_spaces = bool(_take(steps, pattern=_SPACE, content=self._mark))
        require(not steps)

    def _read_pre_tokenizer(self) -> tuple[Spacing, bool]:
        """What it does to spaces, and whether it cuts before each. The model sees to other cuts."""
        document, spacing, self._splits_white = self._document, self._spacing, False
        steps = deque(document.steps("pre_tokenizer"))
        if document.spelling.byte_level or document.model["type"] == "WordPiece":
            adds_space = [bool(step.get("add_prefix_space")) for step in steps]
            require(self._mark == " " and not any(spacing) and not any(adds_space[1:]))
            return Spacing(prefix_if_lacking=any(adds_space)), False
        if self._marks_spaces and self._mark != " ":
            _take(steps, type="Split", pattern=_SPACE, invert=False)  # no space is left to split at
        self._splits_white = splits = bool(_take(steps, type="WhitespaceSplit"))
        metaspace = _take(steps, type="Metaspace", replacement=self._mark)
        scheme, cuts = metaspace.get("prepend_scheme", "never"), metaspace.get("split", False)
        require(not steps and (metaspace or self._marks_spaces or self._mark == " "))
        if splits:  # the same as one space between words, unless a stretch can end in a mark
            require(scheme == "always" and cuts and not (self._marks_spaces or spacing.prefix))
            has_tokens = any(token["normalized"] for token in document.added.values())
            require(not self._marks_runs or (spacing.strip_right and not has_tokens))
            self._spacing = spacing._replace(collapse=True)
        # The library knows the start of a text by its offset, which a normalizer may move.
        require(scheme != "first" or not (self._normalizer or any(spacing)))
        prefix = Spacing(prefix_if_lacking=scheme != "never", prefix_only_first=scheme == "first")
        return prefix._replace(strip_left=splits, strip_right=splits), cuts

    def _normalize(self, cluster: str) -> str | None:
        text: str = self._normalizer.normalize_str(cluster) if self._normalizer else cluster
        if self._mark != " " and self._mark in text:
            return None
        if _OTHER_WHITE_SPACE.search(text):
            if self._splits_white and not self._marks_runs:
                text = _OTHER_WHITE_SPACE.sub(" ", text)
            elif self._spacing.strip_left or self._spacing.strip_right:
                return None
        self._learn(text)
        return text

    def _flags_of(self, character: str) -> int:
        if not self._normalizer or (self._has_only_forms and character.isascii()):
            return 0
        return ATTACHES if character in self._attaching else unicode_flags(character)

    def _added_tokens(self) -> tuple[dict[bytes, Document], dict[bytes, Document]]:
        """By the text that the library looks for: before it normalises, and after."""
        tokens, normalized = self._document.added.values(), {}
        raw = {token["content"].encode(): token for token in tokens if not token["normalized"]}
        if len(raw) == len(tokens):
            return raw, {}
        whole = without_model({"normalizer": self._document.stages["normalizer"]}).normalizer
        for token in (token for token in tokens if token["normalized"]):
            text = whole.normalize_str(token["content"]) if whole else token["content"]
            spaced = text.replace(self._mark, " ")
            if spaced != "".join(spaced.split()):  # it must match spaces as we have them
                is_mixed = self._mark != " " and any(self._spacing)
                require((self._marks_spaces or not is_mixed) and not self._splits_white)
            spelled = (spaced if self._marks_spaces else text).encode()
            require(spelled and spelled not in normalized)
            normalized[spelled] = token
        return raw, normalized

    def _reserved_tokens(self) -> dict[bytes, int]:
        """A model that looks text up finds these by their spelling, which we do not allow."""
        document = self._document
        if document.is_bpe or document.unknown_id is None:
            return {}
        ids = [document.unknown_id, *(id_ for id_, it in document.added.items() if it["special"])]
        tokens = [
            document.listed.get(id_, "").removeprefix(document.spelling.prefix) for id_ in ids
        ]
        require(not any(self._mark in token or " " in token for token in tokens))
        return {token.encode(): DECLINED for token in tokens if token}


def _take(steps: deque[Document], **like: object) -> Document:
    """Remove and return the first step if it has these fields."""
    return steps.popleft() if steps and like.items() <= steps[0].items() else {}


def _id_of(token: Document, reads_special: bool) -> int:
    """The library sees to a token that depends on its neighbours."""
    has_flags = token["lstrip"] or token["rstrip"] or token["single_word"]
    return DECLINED if has_flags or (token["special"] and not reads_special) else token["id"]
