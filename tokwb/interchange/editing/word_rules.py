"""The quickest way to count the words that a foreign pipeline cuts.

Running the library over a whole corpus is always right, and slow. It is far quicker to run it on
each distinct chunk between spaces once, and quicker still to use a compiled rule of ours. Either is
taken only if it gives the library's own words on a probe of every kind of boundary.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, product

from tokwb.corpus.sources import Corpus
from tokwb.interchange.agreement import AWKWARD_TEXTS
from tokwb.reference.foreign import description_of
from tokwb.runtime.progress import silent
from tokwb.text.foreign_rules import ForeignRules
from tokwb.text.patterns import named_pattern
from tokwb.tokenizer.protocol import Tokenizer

PreTokenizer = Callable[[str], list[str]]

_FRAGMENTS = ("ab", "Cd", "1", "23456", " ", "  ", "\n", ".", "'s", "語の")
PROBE = (
    *map("".join, product(_FRAGMENTS, repeat=3)),
    *AWKWARD_TEXTS,
    "aαбאبकก한アあ語 XMLHttpRequest of the New York ab\r\n\r\n cd/\n/ \t x\t y",
)


def counting_rules(
    tokenizer: Tokenizer, split: PreTokenizer, added_tokens: Iterable[str]
) -> ForeignRules:
    """Rules that count the words which `split` gives for each whole document."""
    expected = Counter(filter(None, chain.from_iterable(map(split, PROBE))))
    rules = next(
        (rules for rules in _shortcuts(tokenizer, split) if _probe_counts(rules) == expected),
        ForeignRules(first_space=False, split=split),
    )
    imported_rules = None if description_of(tokenizer).obstacles else tokenizer.vocabulary.rules
    return replace(rules, imported_rules=imported_rules).taking_out(added_tokens)


def _shortcuts(tokenizer: Tokenizer, split: PreTokenizer) -> Iterator[ForeignRules]:
    """The quickest first."""
    nearest = tokenizer.vocabulary.rules
    if named_pattern(nearest.pattern) or nearest.word_rule == "bert":
        for digits in dict.fromkeys([nearest.digits, 1]):
            yield ForeignRules(**vars(replace(nearest, digits=digits)))
    yield ForeignRules(first_space=False, split=split, chunks_end_at_spaces=True)
    continuing = partial(_without_added_space, split)
    yield ForeignRules(first_space=True, split=continuing, chunks_end_at_spaces=True)


def _without_added_space(split: PreTokenizer, chunk: str) -> list[str]:
    """For a pipeline that puts a space before every text, which a chunk has already."""
    first, *rest = split(chunk) or [""]
    return [first.removeprefix(" "), *rest]


def _probe_counts(rules: ForeignRules) -> Counter[str]:
    return Counter(dict(Corpus(texts=PROBE).count(rules, 1, silent).items()))
