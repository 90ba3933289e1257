"""A network's score on a text, or on minimal pairs."""

from rich.console import Console

from tokwb.lm.records import PairScore, Score
from tokwb.text.notation import printable
from tokwb.views.report.figures import Figure
from tokwb.views.report.tables import Cell, Row, Table, make_cell
from tokwb.views.report.terminal import print_report
from tokwb.views.terminal import counted

_ACCURACY = Figure("Accuracy", "", 1, is_share=True)


def print_score(console: Console, score: Score | PairScore) -> None:
    if isinstance(score, PairScore):
        caption = f"{counted(score.pairs, 'minimal pair')}. Guessing gets 50%."
        value, margin = _ACCURACY.number(score.accuracy.value), _ACCURACY.margin(score.accuracy)
        cells = {"Accuracy": Cell(value=value, margin=margin)}
    else:
        caption = (
            f"{counted(score.documents, 'document')}, {counted(score.bytes, 'byte')}, "
            f"{counted(score.tokens, 'token')}, with a context of {score.context:,}."
        )
        cells = {
            "Bits per byte": make_cell("bits_per_byte", score.bits_per_byte, False, False),
            "Perplexity": make_cell("perplexity", score.perplexity, False, False),
        }
    rows = [Row(label, "", [cell]) for label, cell in cells.items()]
    table = Table(title=printable(score.network), caption=caption, columns=[""], rows=rows)
    print_report(console, [table], ["± is half of a 95% bootstrap interval."], score.signature, [])
