"""Adding up counts exactly, in bounded memory, and keeping the most frequent words.

Dropping rare words as they arrive would make the result depend on the order of the input. So when
too many words are held, they go to temporary files, split by hash. All of one word's counts land in
the same file, and the files are added up one at a time.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO, NamedTuple

from tokwb.corpus._counter import WordTable
from tokwb.errors import TokwbError, check_range
from tokwb.limits import DEFAULT_MAX_WORDS, MAX_DISTINCT_BYTES, MAX_TOTAL_COUNT, MAX_WORD_BYTES
from tokwb.text.counts import WordCounts, Words
from tokwb.text.rules import TextRules

WORDS_IN_MEMORY = 2_500_000
BYTES_IN_MEMORY = 2**27
SHARDS = 32


def is_full(table: WordTable, sharers: int = 1) -> bool:
    """Whether one of `sharers` tables has used its part of the memory."""
    return (
        len(table) > WORDS_IN_MEMORY // sharers
        or table.spelled_bytes() > BYTES_IN_MEMORY // sharers
    )


def add_words(table: WordTable, words: Words) -> None:
    if table.spelled_bytes() + len(words.text) > MAX_DISTINCT_BYTES:
        raise TokwbError(
            f"the distinct words come to over {MAX_DISTINCT_BYTES >> 30} GiB; "
            "raise --min-count or lower --max-words"
        )
    table.add_words(*words, MAX_WORD_BYTES)


class Ranking(NamedTuple):
    """What a cutoff keeps of one table, and how much the table held."""

    kept: Words
    distinct: int
    total: int


@dataclass(frozen=True)
class Cutoff:
    """Which words are kept. Ties go by byte order, so the counts alone decide."""

    min_count: int = 1
    max_words: int = DEFAULT_MAX_WORDS

    def __post_init__(self) -> None:
        check_range("--min-count", self.min_count, 1, MAX_TOTAL_COUNT)
        check_range("--max-words", self.max_words, 1, MAX_DISTINCT_BYTES)

    def rank(self, table: WordTable) -> Ranking:
        """`table` must hold the whole count of each of its words."""
        words = Words(*table.words(ranked=True))
        kept = words.at_least(self.min_count).first(self.max_words)
        return Ranking(kept, len(words.ends), sum(words.counts))

    def combine(self, rankings: Iterable[Ranking], rules: TextRules) -> WordCounts:
        """The most frequent words of tables that share none."""
        distinct = total = 0
        best: list[Words] = []
        for ranking in rankings:
            distinct += ranking.distinct
            total += ranking.total
            best.append(ranking.kept)
            if sum(len(part.ends) for part in best) > 1.5 * self.max_words:
                best = [self._most_frequent(best)]
        kept = self._most_frequent(best)
        return WordCounts(
            words=kept,
            rules=rules,
            left_out_words=distinct - len(kept.ends),
            left_out_count=total - sum(kept.counts) if distinct > len(kept.ends) else 0,
        )

    def _most_frequent(self, parts: list[Words]) -> Words:
        if len(parts) == 1:
            return parts[0]
        table = WordTable()
        while parts:
            add_words(table, parts.pop())
        return Words(*table.words(ranked=True)).first(self.max_words)


class Tally(ExitStack):
    """Use it in a `with` block, which removes its temporary files."""

    def __init__(self) -> None:
        super().__init__()
        self._table = WordTable()
        self._shard_files: list[IO[bytes]] = []

    def add(self, words: Words) -> None:
        add_words(self._table, words)
        if is_full(self._table):
            self._spill()

    def finish(self, cutoff: Cutoff, rules: TextRules) -> WordCounts:
        return cutoff.combine(map(cutoff.rank, self._complete_tables()), rules)

    def _spill(self) -> None:
        try:
            while len(self._shard_files) < SHARDS:
                temporary = tempfile.TemporaryFile()  # noqa: SIM115 (this stack closes it)
                self._shard_files.append(self.enter_context(temporary))
            for shard, file in enumerate(self._shard_files):
                pickle.dump(self._table.words(ranked=False, shard=shard, shards=SHARDS), file)
                file.flush()
        except OSError as error:
            raise TokwbError(
                f"cannot keep counts in {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with room"
            ) from error
        self._table = WordTable()

    def _complete_tables(self) -> Iterator[WordTable]:
        """Tables that share no word, each with its words' whole counts."""
        if not self._shard_files:
            yield self._table
            return
        self._spill()
        for file in self._shard_files:
            table, end = WordTable(), file.tell()
            file.seek(0)
            while file.tell() < end:
                add_words(table, Words(*pickle.load(file)))
            yield table
