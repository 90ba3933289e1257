"""Why a word splits as it does.

A model sees the word only after its normaliser and its word rule, which may be another library's.
The pieces that `encode` gives spell what it saw, so every explanation starts from those.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby

from tokwb.algorithms.bpe.merge_steps import Merger
from tokwb.algorithms.shared.symbols import single_symbols
from tokwb.analysis import splits
from tokwb.api.loading import DEFAULT_MODEL, Model, load
from tokwb.errors import TokwbError, check_range, warn
from tokwb.limits import MAX_EXPLAIN_CHARACTERS, MAX_NBEST
from tokwb.text.normalizing import check_text
from tokwb.text.notation import show
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

DEFAULT_NBEST = 5
_FLOAT32_ERROR = 1e-5
"""Relative. sentencepiece adds scores in 32 bits, so a near tie may fall either way."""


@dataclass(frozen=True, kw_only=True)
class MergeStep:
    rank: int
    """From 0. Of the merges that are possible, the lowest goes first."""
    left: str
    right: str
    position: int
    """Where the joined piece is in `pieces`."""
    pieces: tuple[str, ...]
    """The whole word after this merge."""


@dataclass(frozen=True, kw_only=True)
class Split:
    pieces: tuple[str, ...]
    score: float
    """The sum of its pieces' log probabilities."""
    probability: float
    """Among all splits of the word."""


@dataclass(frozen=True, kw_only=True)
class LongestMatch:
    rest: str
    """What was left of the word."""
    piece: str
    """The longest piece that `rest` starts with, or the unknown token."""
    shorter: tuple[str, ...]
    """The other pieces that `rest` starts with, the longest first."""


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Pieces are in the shown notation. The fields of the other algorithms are empty."""

    text: str
    model: str
    algo: str
    pieces: tuple[str, ...]
    ids: tuple[int, ...]
    symbols: tuple[str, ...] = ()
    """BPE and unigram: the characters, or bytes, that the model starts from."""
    merges: tuple[MergeStep, ...] = ()
    """BPE, in the order applied."""
    splits: tuple[Split, ...] = ()
    """Unigram, the best first."""
    boundaries: tuple[float, ...] = ()
    """Unigram: the probability of a boundary after each symbol but the last."""
    matches: tuple[LongestMatch, ...] = ()
    """WordPiece, one for each token."""


def explain(word: str, *, model: Model = DEFAULT_MODEL, nbest: int = DEFAULT_NBEST) -> Explanation:
    """The merges, the `nbest` likeliest splits, or the longest matches behind a word's pieces."""
    check_text(word, "the word")
    check_range("nbest", nbest, 1, MAX_NBEST)
    if not 0 < len(word) <= MAX_EXPLAIN_CHARACTERS:
        raise TokwbError(
            f"the word to explain has {len(word):,} characters; "
            f"give 1 to {MAX_EXPLAIN_CHARACTERS:,}"
        )
    tokenizer = load(model)
    ids = tuple(tokenizer.encode(word))
    result = Explanation(
        text=word, model=tokenizer.name, algo=tokenizer.algo, pieces=_shown(tokenizer, ids), ids=ids
    )
    match tokenizer.algo:
        case "bpe":
            return _with_merges(result, tokenizer)
        case "unigram":
            return _with_splits(result, tokenizer, nbest)
        case "wordpiece":
            return replace(result, matches=tuple(_longest_matches(result, tokenizer)))
    raise TokwbError(
        f"{tokenizer.name} is a {tokenizer.algo} model, with no merges or scores to explain; "
        "use segment to see its pieces"
    )


def _shown(tokenizer: Tokenizer, ids: tuple[int, ...] | list[int]) -> tuple[str, ...]:
    return tuple(map(tokenizer.shown_piece, ids))


def _with_merges(result: Explanation, tokenizer: Tokenizer) -> Explanation:
    """Build each token by itself, and take the steps in the order of their ranks."""
    merger = Merger(tokenizer.vocabulary)
    parts: list[list[str]] = []
    queues = []
    for token, id_ in enumerate(result.ids):
        is_text = tokenizer.vocabulary.kinds[id_] is Kind.TEXT
        steps = merger.building(id_) if is_text else []
        if steps is None:
            warn(f"no merges make '{result.pieces[token]}'; {tokenizer.name} looks it up whole")
        parts.append(list(_shown(tokenizer, merger.symbols(id_) if steps else [id_])))
        queues.append([(step.merge.rank, token, step) for step in steps or ()])
    symbols = tuple(chain(*parts))
    merges = []
    for rank, token, (merge, at) in heapq.merge(*queues):
        left, right = parts[token][at : at + 2]
        parts[token][at : at + 2] = [tokenizer.shown_piece(merge.result)]
        position = sum(map(len, parts[:token])) + at
        pieces = tuple(chain(*parts))
        merges.append(
            MergeStep(rank=rank, left=left, right=right, position=position, pieces=pieces)
        )
    return replace(result, symbols=symbols, merges=tuple(merges))


def _with_splits(result: Explanation, tokenizer: Tokenizer, nbest: int) -> Explanation:
    symbols = list(_symbols_seen(result.ids, tokenizer))
    lattice = splits.Splitter(tokenizer.vocabulary).lattice(symbols)
    ranked = {path.ids(): path.score for path in splits.best_paths(lattice, nbest)}
    its_score = splits.score_of(lattice, result.ids)
    if math.isclose(its_score, max(ranked.values(), default=0.0), rel_tol=_FLOAT32_ERROR):
        ranked = {result.ids: its_score} | ranked
    else:
        warn(f"{tokenizer.name} does not take the likeliest split: a rule of its own overrides it")
    before, after = splits.forward(lattice), splits.backward(lattice)
    total = before[-1]
    best = [
        Split(pieces=_shown(tokenizer, ids), score=score, probability=splits.share(score, total))
        for ids, score in ranked.items()
    ]
    inner_nodes = range(1, len(symbols))
    return replace(
        result,
        symbols=tuple(tokenizer.shown_piece(s) if isinstance(s, int) else show(s) for s in symbols),
        splits=tuple(best[:nbest]),
        boundaries=tuple(splits.share(before[at] + after[at], total) for at in inner_nodes),
    )


def _symbols_seen(ids: tuple[int, ...], tokenizer: Tokenizer) -> Iterator[splits.Symbol]:
    vocabulary = tokenizer.vocabulary
    for spelled, run in groupby(ids, lambda id_: vocabulary.kinds[id_] in (Kind.TEXT, Kind.BYTE)):
        if spelled:
            yield from single_symbols(b"".join(map(tokenizer.piece_bytes, run)), vocabulary)
        else:
            yield from run


def _longest_matches(result: Explanation, tokenizer: Tokenizer) -> Iterator[LongestMatch]:
    vocabulary = tokenizer.vocabulary
    known = vocabulary.ids_of_kind(Kind.TEXT)
    spelled = [
        vocabulary.pieces[id_] if vocabulary.kinds[id_] is Kind.TEXT else b" " for id_ in result.ids
    ]
    for token, (start, end) in enumerate(tokenizer.spans(result.text)):
        piece = spelled[token]
        if piece in known:
            rest = piece + b"".join(spelled[token + 1 :]).partition(b" ")[0]
        else:  # one unknown token takes a whole word
            rest = b" " + result.text[start:end].strip().encode()
        starts = (piece[:length] for length in range(len(piece) - 1, 0, -1))
        shorter = _shown(tokenizer, [known[start] for start in starts if start in known])
        yield LongestMatch(rest=show(rest), piece=result.pieces[token], shorter=shorter)
