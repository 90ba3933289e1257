"""How a tokenizer cuts numbers and indentation."""

from collections import defaultdict
from collections.abc import Iterator

from tokwb.analysis.audit.finding import Finding, pieces_of
from tokwb.tokenizer.protocol import Tokenizer

_NUMBERS = [str(number) for number in range(1000, 10_000, 7)]
_INDENTS = {"4 spaces": " " * 4, "8 spaces": " " * 8, "16 spaces": " " * 16, "2 tabs": "\t\t"}
_DIGITS = frozenset(b"0123456789")


def numbers(tokenizer: Tokenizer) -> Iterator[Finding]:
    """A model learns arithmetic more easily if a digit's place decides its token."""
    lead = len(tokenizer.encode("x"))
    by_cut: defaultdict[str, list[list[int]]] = defaultdict(list)
    for ids in tokenizer.encode_batch(f"x {number}" for number in _NUMBERS):
        sizes = (sum(byte in _DIGITS for byte in tokenizer.piece_bytes(i)) for i in ids[lead:])
        by_cut["+".join(str(size) for size in sizes if size) or "unknown"].append(ids[lead:])
    usual, *others = cuts = sorted(by_cut, key=lambda cut: -len(by_cut[cut]))
    unusual = len(_NUMBERS) - len(by_cut[usual])
    summary = f"Numbers of four digits are always cut {usual}."
    if others:
        summary = (
            f"Numbers of four digits are cut in {len(cuts)} ways: "
            f"{unusual:,} of {len(_NUMBERS):,} tried are not cut {usual}."
        )
    examples = tuple(pieces_of(tokenizer, by_cut[cut][len(by_cut[cut]) // 2]) for cut in cuts)
    yield Finding(kind="numbers", count=unusual, summary=summary, examples=examples)


def indentation(tokenizer: Tokenizer) -> Iterator[Finding]:
    flush = tokenizer.encode("if x:\nreturn")
    indented = {name: tokenizer.encode(f"if x:\n{run}return") for name, run in _INDENTS.items()}
    costs = {name: len(ids) - len(flush) for name, ids in indented.items()}
    if len({tuple(ids) for ids in indented.values()}) < len(indented):
        count, summary = len(indented), "Depths of indentation cannot be told apart."
    elif count := sum(cost > 2 for cost in costs.values()):
        summary = f"Indenting a line by 16 spaces adds {costs['16 spaces']} tokens."
    else:
        summary = "Indenting a line adds two tokens at most."
    examples = tuple(f"{name} {cost:+}" for name, cost in costs.items())
    yield Finding(kind="indentation", count=count, summary=summary, examples=examples)
