"""What `lm score`, `lm train` and `lm adapt` say of a network."""

from collections.abc import Iterator

from rich.console import Console

from tokwb.lm.models.sizes import Size, shown_bytes
from tokwb.lm.records import Adaptation, PairScore, Score, Training, TranslationScore
from tokwb.views.lm.ranking import points, sacrebleu_legend
from tokwb.views.report import NumberFormat, Report, number_format
from tokwb.views.tables import Row, Table
from tokwb.views.text import counted


def print_score(console: Console, score: Score | PairScore | TranslationScore) -> None:
    legend = ["± is half of a 95% bootstrap interval."]
    if isinstance(score, PairScore):
        caption = f"{counted(score.pairs, 'minimal pair')}. Guessing gets 50%."
        rows: list[Row] = [["Accuracy", NumberFormat(1, is_share=True).cell(score.accuracy)]]
    elif isinstance(score, TranslationScore):
        caption = f"{counted(score.sentences, 'sentence')}, scored out of 100."
        rows = [["BLEU", points(score.bleu)], ["chrF", points(score.chrf)]]
        legend += sacrebleu_legend(score.sacrebleu)
    else:
        caption = (
            f"{counted(score.documents, 'document')}, {counted(score.bytes, 'byte')}, "
            f"{counted(score.tokens, 'token')}, with a context of {score.context:,}."
        )
        rows = [
            ["Bits per byte", number_format("bits_per_byte").cell(score.bits_per_byte)],
            ["Perplexity", number_format("perplexity").cell(score.perplexity)],
        ]
    table = Table(["", ""], rows, title=score.network, caption=caption)
    Report([table], legend, [], score.signature).print(console)


def training_summary(training: Training, output: str, size: Size | None) -> Iterator[str]:
    """`size` is given if it was left to decide how much text to read."""
    if size and training.text_bytes > size.most_bytes - size.window_bytes:
        most = shown_bytes(size.most_bytes)
        yield f"Sampled {most}, which suits --size {size.name}; --train-bytes reads more."
    if training.resumed_steps:
        yield f"Resumed after step {training.resumed_steps:,}."
    passes = training.bytes / training.text_bytes
    yield (
        f"Wrote {output}: {training.parameters:,} parameters, trained on "
        f"{shown_bytes(training.bytes)} ({f'{passes:.1f} passes' if passes > 1 else 'one pass'}, "
        f"{training.tokens:,} tokens, {training.steps:,} steps, {training.flops:.2e} FLOPs). "
        f"The training loss ended at {training.curve[-1].loss:.3f}."
    )
    if training.heldout_loss is not None:
        yield (
            f"The held-out loss is {training.heldout_loss:.3f}, where frequencies alone give "
            f"{training.frequency_loss:.3f}."
        )


def adaptation_summary(done: Adaptation, output: str) -> Iterator[str]:
    yield (
        f"Wrote {output}: {done.kept:,} pieces kept, {done.added:,} added and {done.dropped:,} "
        f"dropped; {done.parameters:,} parameters, from {done.parameters_before:,}."
    )
    if (before := done.before) and (after := done.after):
        change = (
            f"bits per byte from {before.bits_per_byte or 0:.3f} to {after.bits_per_byte or 0:.3f}"
        )
        if after.cosine is not None:
            change = f"the cosine to the original from {before.cosine:.4f} to {after.cosine:.4f}"
        yield (
            f"Learned from {shown_bytes(done.train_bytes or 0)}. On held-out text, tokens went "
            f"from {before.tokens:,} to {after.tokens:,}, and {change}."
        )
