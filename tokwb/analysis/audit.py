"""Pieces that hold an id and do no work.

A piece is called unreachable only when its own text shows why, and `encode` cannot be made to
give it. One that only a foreign library's normaliser or word rule keeps out may be missed.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from tokwb.algorithms.bpe.merge_steps import Merger
from tokwb.algorithms.shared.symbols import single_symbols
from tokwb.algorithms.table import ALGORITHMS
from tokwb.analysis.splits import Splitter, best_paths
from tokwb.text.normalizing import normalize
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, Vocabulary, is_utf8

UNREACHABLE, INTERMEDIATE, UNUSED = FINDINGS = ("unreachable", "intermediate", "unused")

_NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])


def audit(tokenizer: Tokenizer, counts: Sequence[int] | None) -> dict[int, str]:
    """The finding for each id that has one. Without `counts` only the unreachable are found."""
    vocabulary = tokenizer.vocabulary
    findings = dict.fromkeys(_unreachable(tokenizer), UNREACHABLE)
    if counts is None:
        return findings
    text_ids = vocabulary.ids_of_kind(Kind.TEXT).values()
    steps = _steps_towards([id_ for id_ in text_ids if counts[id_]], vocabulary)
    idle = {id_: INTERMEDIATE if id_ in steps else UNUSED for id_ in text_ids if not counts[id_]}
    return idle | {id_: finding for id_, finding in findings.items() if not counts[id_]}


def _steps_towards(ids: list[int], vocabulary: Vocabulary) -> set[int]:
    """The pieces that BPE passes through on its way to `ids`."""
    if not vocabulary.merges:
        return set()
    merger = Merger(vocabulary)
    ways = Counter(merge.result for merge in vocabulary.merges)
    only_way = {merge.result: merge for merge in vocabulary.merges if ways[merge.result] == 1}
    parts: set[int] = set()
    waiting = list(ids)
    while waiting:
        id_ = waiting.pop()
        replayed = (merger.building(id_) or []) if ways[id_] > 1 else []
        if merge := replayed[-1].merge if replayed else only_way.get(id_):
            waiting += {merge.left, merge.right} - parts
            parts |= {merge.left, merge.right}
    return parts


def _unreachable(tokenizer: Tokenizer) -> Iterator[int]:
    vocabulary = tokenizer.vocabulary
    yield from (id_ for id_, kind in enumerate(vocabulary.kinds) if kind is Kind.UNUSED)
    if vocabulary.algo not in ALGORITHMS:
        return
    is_blocked = _OBSTACLES[vocabulary.algo](vocabulary)
    lead = _word_to_continue(tokenizer) if vocabulary.algo == "wordpiece" else ""
    for piece, id_ in vocabulary.ids_of_kind(Kind.TEXT).items():
        if not is_utf8(piece):
            if is_blocked(id_) or not _NEVER_IN_UTF8.isdisjoint(piece):
                yield id_
        elif not _is_produced(id_, text := piece.decode(), lead, tokenizer) and (
            is_blocked(id_) or normalize(text, vocabulary.rules) != text
        ):
            yield id_


def _is_produced(id_: int, text: str, lead: str, tokenizer: Tokenizer) -> bool:
    """Whether `text` gives the id, after `lead` or as a text by itself."""
    if id_ in tokenizer.encode(lead + text, prefix_space=bool(lead)):
        return True
    return id_ in tokenizer.encode(text.removeprefix(" "))


def _merged_otherwise(vocabulary: Vocabulary) -> Callable[[int], bool]:
    """BPE: the piece has no merge, or merges of lower rank take its text another way."""
    merger = Merger(vocabulary)
    return lambda id_: merger.building(id_) is None


def _outscored(vocabulary: Vocabulary) -> Callable[[int], bool]:
    """Unigram: some split of the piece is likelier than the piece, and so is in any context."""
    splitter = Splitter(vocabulary)

    def is_outscored(id_: int) -> bool:
        lattice = splitter.lattice(single_symbols(vocabulary.pieces[id_], vocabulary))
        return best_paths(lattice, 1)[0].score > vocabulary.scores[id_]

    return is_outscored


def _cut_by_word_rule(vocabulary: Vocabulary) -> Callable[[int], bool]:
    """WordPiece: the word rule leaves ASCII words alone, but may cut or change anything else."""
    return lambda id_: not vocabulary.pieces[id_].removeprefix(b" ").isalnum()


def _word_to_continue(tokenizer: Tokenizer) -> str:
    """A word that is one piece and starts no other, so that what follows it is matched afresh."""
    ids = tokenizer.vocabulary.ids_of_kind(Kind.TEXT)
    in_order = [*sorted(piece for piece in ids if piece.startswith(b" ")), b""]
    ends = (piece for piece, following in pairwise(in_order) if not following.startswith(piece))
    for piece in sorted(ends, key=len):
        word = piece.decode().strip()
        # A character that stands alone, as in Chinese, would be two words if doubled.
        if tokenizer.encode(word) == [ids[piece]] != tokenizer.encode(word * 2)[1:]:
            return word
    return ""


_OBSTACLES = {"bpe": _merged_otherwise, "unigram": _outscored, "wordpiece": _cut_by_word_rule}
