"""Do tokens end where morphs do? Boundaries inside words, micro-averaged."""

import numpy as np

from tokwb.analysis.running_text import Integers
from tokwb.evaluation.bootstrap import Bootstrap, Metrics, ratio
from tokwb.evaluation.gold import Gold
from tokwb.evaluation.running_words import RunningWords
from tokwb.evaluation.texts import Text, integers
from tokwb.tokenizer.protocol import Tokenizer


def counts_in_text(gold: Gold, text: Text) -> Integers:
    """How often each gold word occurs. A text without spaces has no words to count."""
    runs = text.words.letter_runs if text.words else dict[str, int]()
    return integers(runs.get(word, 0) for word in gold.cuts)


class Boundaries:
    """For each gold word: the boundaries that it has, that a tokenizer makes, and that agree."""

    def __init__(self, tokenizer: Tokenizer, gold: Gold, seed: int, threads: int) -> None:
        words = RunningWords(gold.cuts)
        wanted, made = words.flag(gold.cuts.values()), words.cut_by(tokenizer, threads)
        self._columns = np.array([words.count(cuts) for cuts in (wanted, made, wanted & made)])
        self._seed = seed
        self.by_type = self._scores(self._columns, "")

    def by_frequency(self, counts: Integers) -> Metrics:
        """Each word weighted by its count; nothing, if no word with a boundary occurs."""
        weighted = (self._columns * counts)[:, counts > 0]
        return self._scores(weighted, "_weighted") if weighted[0].any() else {}

    def _scores(self, columns: Integers, suffix: str) -> Metrics:
        by_word = Bootstrap(columns.shape[1], self._seed, scatter=True)
        wanted, made, agreed = map(by_word.total, columns)
        return {
            "boundary_precision" + suffix: ratio(agreed, made),
            "boundary_recall" + suffix: ratio(agreed, wanted),
            "boundary_f1" + suffix: ratio(2 * agreed, made + wanted),
        }
