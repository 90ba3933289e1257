"""Two steps of imported models that come before segmenting: added tokens, and Metaspace's space."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from tokwb.text.normalizing import check_text, normalize
from tokwb.tokenizer.encoders import Encoders
from tokwb.tokenizer.native import NativeTokenizer
from tokwb.tokenizer.protocol import Span
from tokwb.vocabulary import Vocabulary


class Stretch(NamedTuple):
    """Ordinary text, and the added token that ends it, if one does."""

    start: int
    space: str
    """What is put before it."""
    text: str
    added: str


def with_steps(
    vocabulary: Vocabulary, make: Callable[[Vocabulary], NativeTokenizer]
) -> NativeTokenizer:
    """What `make` gives, inside a `SteppedTokenizer` if the vocabulary has either step."""
    if not (vocabulary.added or vocabulary.metaspace):
        return make(vocabulary)
    rules = replace(vocabulary.rules, first_space=False)
    return SteppedTokenizer(
        vocabulary, make(replace(vocabulary, rules=rules, added=(), metaspace=""))
    )


class SteppedTokenizer(NativeTokenizer):
    """Cuts out the added tokens and adds the first space. `inner` encodes what lies between."""

    def __init__(self, vocabulary: Vocabulary, inner: NativeTokenizer) -> None:
        super().__init__(vocabulary, inner.name)
        self.inner = inner
        self._added_ids = {vocabulary.pieces[id_].decode(): id_ for id_ in vocabulary.added}
        longest_first = sorted(self._added_ids, key=len, reverse=True)
        self._added_pattern = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def _encoders_for(self, texts: list[str], allow_special: bool) -> Encoders | None:
        is_plain = texts and not allow_special and self._needs_no_step(texts)
        return self.inner._encoders_for(texts, False) if is_plain else None

    def _encode_batch(self, texts: list[str], threads: int | None) -> list[list[int]]:
        if self._needs_no_step(texts):  # `inner` has no encoders for whole texts
            return self.inner.encode_batch(texts, threads=threads)
        cut = [list(self._cut(text, True, f"text {at}")) for at, text in enumerate(texts)]
        plain = [stretch.space + stretch.text for stretch in chain.from_iterable(cut)]
        rows = iter(self.inner.encode_batch(plain, threads=threads))
        return [self._joined(stretches, rows) for stretches in cut]

    def decode(
        self, ids: Iterable[int], *, skip_special: bool = False, prefix_space: bool = True
    ) -> str:
        if self._space_follows_special:
            return super().decode(ids, skip_special=skip_special, prefix_space=prefix_space)
        stream = self.stream_decoder(skip_special=skip_special, prefix_space=prefix_space)
        return "".join(map(stream.push, ids)) + stream.flush()

    def _encode_plain(self, text: str, prefix_space: bool) -> list[int]:
        if self._needs_no_step([text]):
            return self.inner.encode(text)
        stretches = list(self._cut(text, prefix_space))
        rows = (self.inner.encode(stretch.space + stretch.text) for stretch in stretches)
        return self._joined(stretches, rows)

    def _plain_spans(self, text: str, prefix_space: bool) -> list[Span]:
        spans: list[Span] = []
        for start, space, plain, added in self._cut(text, prefix_space):
            shift, end = start - len(space), start + len(plain)
            inner = self.inner.spans(space + plain)
            spans += [(max(start, left + shift), right + shift) for left, right in inner]
            spans += [(end, end + len(added))] if added else []
        return spans

    def _needs_no_step(self, texts: list[str]) -> bool:
        try:
            return not (self._rules.first_space or any(map(self._added_pattern.search, texts)))
        except TypeError:  # `_cut` says which text is no string
            return False

    def _cut(self, text: str, prefix_space: bool, place: str = "the text") -> Iterator[Stretch]:
        check_text(text, place)
        parts, start = [*self._added_pattern.split(text), ""], 0
        for plain, added in zip(parts[::2], parts[1::2], strict=True):
            at_start = prefix_space and start == 0 and bool(text)
            yield Stretch(start, " " * self._gets_space(plain, at_start, start > 0), plain, added)
            start += len(plain) + len(added)

    def _gets_space(self, plain: str, at_start: bool, after_added: bool) -> bool:
        """sentencepiece adds its space before it cuts; Metaspace looks at each stretch."""
        scheme = self._vocabulary.metaspace
        if not scheme:
            return at_start and self._rules.first_space
        lacks_one = bool(plain) and not normalize(plain[0], self._rules).startswith(" ")
        return lacks_one and (at_start or (after_added and scheme == "always"))

    def _joined(self, stretches: list[Stretch], rows: Iterator[list[int]]) -> list[int]:
        ids: list[int] = []
        for stretch in stretches:
            ids += next(rows)
            if stretch.added:
                ids.append(self._added_ids[stretch.added])
        return ids
