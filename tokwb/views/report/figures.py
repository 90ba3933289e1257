"""What each metric is called, and how its numbers are written."""

from dataclasses import dataclass

from tokwb.evaluation.records import Estimate


@dataclass(frozen=True)
class Figure:
    label: str
    meaning: str
    decimals: int
    is_share: bool = False

    def number(self, value: float) -> str:
        """A share is written as 0 or 100% only when it is exactly that."""
        if not self.is_share:
            return f"{value:,.{self.decimals}f}"
        if value in (0, 1):
            return f"{value:.0%}"
        step = 10 ** -(self.decimals + 2)
        if value < step / 2:
            return f"<{step:.{self.decimals}%}"
        if value >= 1 - step / 2:
            return f">{1 - step:.{self.decimals}%}"
        return f"{value:.{self.decimals}%}"

    def margin(self, estimate: Estimate) -> str:
        """Half of the interval, or nothing where that would be written as zero."""
        if estimate.low is None or estimate.high is None:
            return ""
        half = (estimate.high - estimate.low) / 2 * (100 if self.is_share else 1)
        return f"±{half:,.{self.decimals}f}" if round(half, self.decimals) else ""


_PRECISION = "Token boundaries inside words that are morph boundaries."
_RECALL = "Morph boundaries that are token boundaries."
_WEIGHTED = "Each gold word counts as often as it occurs here."

FIGURES = {
    "bytes_per_token": Figure("Bytes a token", "More is better: the text takes fewer tokens.", 3),
    "tokens_per_word": Figure("Tokens a word", "A word is what stands between spaces.", 3),
    "tokens_per_word_type": Figure("Tokens a word type", "Each distinct word counts once.", 3),
    "whole_word_rate": Figure(
        "Words left whole", "Words that are one token, punctuation included.", 1, True
    ),
    "vocabulary_use": Figure("Vocabulary used", "Pieces that occur in this text.", 1, True),
    "renyi_efficiency": Figure(
        "Renyi efficiency",
        "How evenly pieces are used, from 0 to 1.",
        3,
    ),
    "unknown_rate": Figure("Unknown tokens", "Their text is lost.", 2, True),
    "byte_fallback_rate": Figure("Byte fallback", "Tokens that stand for raw bytes.", 2, True),
    "round_trip_rate": Figure("Exact round trips", "Documents that decode to themselves.", 1, True),
    "boundary_precision": Figure("Boundary precision", _PRECISION, 1, True),
    "boundary_recall": Figure("Boundary recall", _RECALL, 1, True),
    "boundary_f1": Figure("Boundary F1", "The harmonic mean of the two. More is better.", 1, True),
    "boundary_precision_weighted": Figure(
        "Weighted precision", "Of token boundaries, against morphs.", 1, True
    ),
    "boundary_recall_weighted": Figure("Weighted recall", "Of morph boundaries.", 1, True),
    "boundary_f1_weighted": Figure("Weighted F1", _WEIGHTED, 1, True),
    "negative_log_likelihood": Figure("Nats a token", "Average negative log-likelihood.", 3),
    "perplexity": Figure("Perplexity", "Of a token, so it depends on how long tokens are.", 1),
    "bits_per_byte": Figure("Bits a byte", "Fewer is better: the text is easier to predict.", 4),
    "relative_tokens": Figure("Relative tokens", "", 2),
    "gini": Figure("Gini coefficient", "0 if all languages cost the same. Less is better.", 3),
}
