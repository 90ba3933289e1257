"""Do tokens end where morphs do? Boundaries inside words, micro-averaged."""

from tokwb.analysis.running_text import Integers
from tokwb.evaluation.bootstrap import Bootstrap, Metrics, ratio
from tokwb.evaluation.gold import Gold
from tokwb.evaluation.metrics.subject import Encoded
from tokwb.evaluation.texts import Text, integers


def morphology_metrics(encoded: Encoded) -> Metrics:
    """With each gold word counted once, and, if some word with a boundary occurs, by its count."""
    candidate = encoded.candidate
    if candidate.gold is None:
        return {}
    counts = counts_in_text(candidate.gold, encoded.text)
    weighted = (candidate.boundaries * counts)[:, counts > 0]
    by_count = _scores(weighted, "_weighted", candidate.seed) if weighted[0].any() else {}
    return _scores(candidate.boundaries, "", candidate.seed) | by_count


def counts_in_text(gold: Gold, text: Text) -> Integers:
    """How often each gold word occurs. A text without spaces has no words to count."""
    runs = text.words.letter_runs if text.words else dict[str, int]()
    return integers(runs.get(word, 0) for word in gold.cuts)


def _scores(boundaries: Integers, suffix: str, seed: int) -> Metrics:
    by_word = Bootstrap(boundaries.shape[1], seed, scatter=True)
    wanted, made, agreed = map(by_word.total, boundaries)
    return {
        "boundary_precision" + suffix: ratio(agreed, made),
        "boundary_recall" + suffix: ratio(agreed, wanted),
        "boundary_f1" + suffix: ratio(2 * agreed, made + wanted),
    }
