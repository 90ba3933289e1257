"""Task scores, attention heads and probes on a terminal, and the last two as pages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, groupby
from statistics import fmean
from typing import Any

from rich.cells import cell_len
from rich.console import Console

from tokwb.lm.probes.records import BestHead, Filling, HeadAnalysis, ProbeAnalysis, ProbeScore
from tokwb.lm.records import TaskScore
from tokwb.text.notation import printable
from tokwb.views.tables import Table
from tokwb.views.terminal import MUTED, plain, print_table
from tokwb.views.text import percent

_HABITS = {
    "itself": "Itself",
    "previous": "The previous piece",
    "next": "The next piece",
    "separators": "Separators",
    "spread": "Everything (entropy)",
}
MEASURES = {
    "accuracy": "Accuracy",
    "f1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "exact_match": "Exact match",
    "matthews": "Matthews",
    "pearson": "Pearson",
    "spearman": "Spearman",
    "chrf": "chrF",
    "bleu": "BLEU",
}
_DIRECTIONS = {"from_dependent": "from it", "to_dependent": "to it"}
_FEWEST_SHOWN = 30
"""Among hundreds of heads, some head fits a rarer relation by chance."""
_LETTER_WIDTH, _NARROWEST_WORD, _ARC_STEP = 8.5, 64, 22
"""In pixels."""

LabelledArcs = Iterable[tuple[tuple[int, int], str]]


def print_filling(console: Console, filling: Filling) -> None:
    headers = [name for number in range(len(filling.masks)) for name in (f"Mask {number + 1}", "")]
    rows = [
        [cell for guess in guesses for cell in (guess.piece, percent(guess.probability))]
        for guesses in zip(*filling.masks, strict=True)
    ]
    print_table(console, Table(headers, rows, numeric=range(1, len(headers), 2)))


def print_task_score(console: Console, score: TaskScore) -> None:
    """Each measure is out of 100, as leaderboards give it."""
    rows = []
    for name, it in score.metrics.items():
        ends = (f"{100 * end:.1f}" for end in (it.low, it.high) if end is not None)
        rows.append([MEASURES[name], f"{100 * it.value:.1f}", " to ".join(ends)])
    headers = ("Measure", "Of 100", "95% interval")
    print_table(console, Table(headers, rows, numeric=(1, 2), caption=_counts_line(score.counts)))


def print_analysis(console: Console, analysis: HeadAnalysis | ProbeAnalysis) -> None:
    tables = _head_tables(analysis) if isinstance(analysis, HeadAnalysis) else [_probes(analysis)]
    for position, table in enumerate(tables):
        title = table.title if position else ""
        print_table(console, replace(table, numeric=range(1, len(table.headers)), title=title))
    console.print(plain(_counts_line(analysis.counts), MUTED))


def analysis_page(analysis: HeadAnalysis | ProbeAnalysis) -> str:
    """Render one HTML page: a sentence's gold and recovered trees, curves by layer, and tables."""
    from tokwb.views.pages import render_page

    parts = _heads_page(analysis) if isinstance(analysis, HeadAnalysis) else _probes_page(analysis)
    counts = _counts_line(analysis.counts)
    return render_page("encoder.html", analysis=analysis, counts=counts, **parts)


def _counts_line(counts: Mapping[str, int]) -> str:
    parts = [f"{kind.replace('_', ' ')}: {count:,}" for kind, count in counts.items() if count]
    return "; ".join(parts).capitalize() + "."


def _head_tables(analysis: HeadAnalysis) -> Iterator[Table]:
    def row(found: BestHead) -> list[str]:
        return [
            found.relation,
            f"{found.count:,}",
            f"{found.layer}-{found.head}",
            _DIRECTIONS[found.direction],
            percent(found.accuracy),
            f"{percent(found.baseline)} ({found.offset:+})",
        ]

    headers = ("Count", "Best head", "Attention", "Accuracy", "Best offset")
    common = [found for found in analysis.relations if found.count >= _FEWEST_SHOWN]
    shown = common if len(common) > 1 else analysis.relations
    caption = "Attention goes from the dependent to its head word, or from that to it."
    if rare := len(analysis.relations) - len(shown):
        caption += f" --json also has the relations with under {_FEWEST_SHOWN} cases ({rare})."
    yield Table(("Relation", *headers), list(map(row, shown)), title="Relations", caption=caption)
    if analysis.coreference:
        caption = (
            "A mention's head word is right if it attends most to that of an earlier mention of "
            "its entity: among all words, or among earlier mentions."
        )
        among = list(map(row, analysis.coreference))
        yield Table(("Among", *headers), among, title="Coreference", caption=caption)
    rows = []
    for habit, label in _HABITS.items():
        shares = {f"{head.layer}-{head.head}": getattr(head, habit) for head in analysis.heads}
        most = sorted(shares, key=shares.__getitem__, reverse=True)[:3]
        leaders = ", ".join(f"{name} ({shares[name]:.0%})" for name in most)
        rows.append((label, percent(sum(shares.values()) / len(shares)), leaders))
    caption = "Shares of attention; entropy is a share of its maximum. --json has every head."
    columns = ("", "Mean", "The heads that do most")
    yield Table(columns, rows, title="What heads attend to", caption=caption)


def _probes(analysis: ProbeAnalysis) -> Table:
    def row(name: str, score: ProbeScore) -> list[str]:
        distance, depth = (
            "" if figure is None else f"{figure:.2f}"
            for figure in (score.spearman, score.depth_spearman)
        )
        rank = str(score.rank or "")
        return [name, rank, percent(score.uuas), distance, percent(score.root_accuracy), depth]

    untrained = analysis.baselines["untrained"]
    rows = [row(str(score.layer), score) for score in analysis.layers]
    rows += [
        row("Chain", analysis.baselines["chain"]),
        row(f"Untrained {untrained.layer}", untrained),
    ]
    caption = (
        "UUAS is the share of arcs recovered, without direction or punctuation. Distance and depth "
        "are Spearman correlations with the gold tree's."
    )
    headers = ("Layer", "Rank", "UUAS", "Distance", "Root", "Depth")
    return Table(headers, rows, title="Probes", caption=caption)


def _heads_page(analysis: HeadAnalysis) -> dict[str, Any]:
    """Each word's recovered arc is the one that the best head for its relation gives it."""
    sentence, recovered = analysis.sentence, []
    maps = {drawn.found.relation: drawn for drawn in analysis.attention}
    for (word, _), relation in zip(sentence.arcs, sentence.relations, strict=True):
        found, rows = maps[relation].found, maps[relation].weights
        weights = rows[word] if found.direction == "from_dependent" else [it[word] for it in rows]
        head = max((it for it in range(len(weights)) if it != word), key=weights.__getitem__)
        recovered.append(((word, head), f"{found.layer}-{found.head}"))
    layers = {layer: list(heads) for layer, heads in groupby(analysis.heads, lambda it: it.layer)}
    return {
        "is_heads": True,
        "tables": _head_tables(analysis),
        "trees": _trees(analysis, recovered),
        "layers": list(layers),
        "curves": {
            label: [fmean(getattr(head, habit) for head in heads) for heads in layers.values()]
            for habit, label in _HABITS.items()
        },
        "levels": {},
    }


def _probes_page(analysis: ProbeAnalysis) -> dict[str, Any]:
    curves: dict[str, list[float]] = {}
    for score in analysis.layers:
        curves.setdefault(f"UUAS, rank {score.rank}", []).append(score.uuas)
    if len(curves) == 1:
        curves["Root"] = [score.root_accuracy for score in analysis.layers]
    return {
        "is_heads": False,
        "tables": [_probes(analysis)],
        "trees": _trees(analysis, [(arc, "") for arc in analysis.recovered]),
        "layers": list(dict.fromkeys(score.layer for score in analysis.layers)),
        "curves": curves,
        "levels": {f"UUAS, {name}": score.uuas for name, score in analysis.baselines.items()},
    }


def _trees(analysis: HeadAnalysis | ProbeAnalysis, recovered: LabelledArcs) -> dict[str, Any]:
    """Lay out the words in a row, with the gold arcs above and the recovered ones below."""
    sentence = analysis.sentence
    words, gold = list(map(printable, sentence.words)), set(map(frozenset, sentence.arcs))
    widths = [max(_NARROWEST_WORD, _LETTER_WIDTH * (cell_len(word) + 2)) for word in words]
    centres = [end - width / 2 for end, width in zip(accumulate(widths), widths, strict=True)]

    def laid_out(arcs: LabelledArcs) -> Iterator[dict[str, Any]]:
        """An arc is one step higher than the highest of the shorter ones under it."""
        tops = [0] * len(words)
        for ends, label in sorted(arcs, key=lambda arc: max(arc[0]) - min(arc[0])):
            left, right = sorted(ends)
            height = max(tops[left:right]) + _ARC_STEP
            tops[left:right] = [height] * (right - left)
            place = {"left": centres[left], "right": centres[right], "height": height}
            yield place | {"label": label, "is_wrong": frozenset(ends) not in gold}

    return {
        "words": list(zip(words, centres, strict=True)),
        "width": sum(widths),
        "above": list(laid_out(zip(sentence.arcs, sentence.relations, strict=True))),
        "below": list(laid_out(recovered)),
    }
