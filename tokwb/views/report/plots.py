"""An evaluation's plots, drawn by matplotlib. Only imported once the `report` extra is known."""

import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter
from numpy.typing import NDArray

from tokwb.evaluation.records import Estimate, Evaluation, EvaluationResult
from tokwb.text.notation import printable
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.views.report.tables import by_file, distinct_parts, loses_text
from tokwb.vocabulary import Kind

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers repeat out of step.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = ("o", "s", "^", "D", "v", "P")
LONGEST_PLOTTED = 16
_LONGEST_LABEL = 44
_ROUND_STEPS = (1, 2, 5, 10)
_STYLE = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e8e8e8",
    "font.size": 10,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.fonttype": "none",  # the browser has fonts for every script; matplotlib does not
    "svg.hashsalt": "tokwb",  # the same evaluation gives the same file
}


@dataclass(frozen=True, kw_only=True)
class Plot:
    title: str
    caption: str
    svg: bytes


@dataclass(frozen=True)
class Look:
    colour: str
    marker: str


def looks_of(models: Iterable[str]) -> dict[str, Look]:
    return dict(zip(models, map(Look, cycle(COLOURS), cycle(_MARKERS)), strict=False))


def draw_plot(
    title: str,
    caption: str,
    draw: Callable[[Axes], None],
    looks: Mapping[str, Look],
    height: float = 3,
) -> Plot:
    """What `draw` puts on the axes, in the report's style, over a legend of the models."""
    labels = [_label(model) for model in looks]
    columns = 2 if max(map(len, labels)) <= _LONGEST_LABEL // 2 else 1
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((4.8, height + 0.22 * -(-len(labels) // columns)), layout="constrained")
        draw(figure.subplots())
        handles = [Line2D([], [], color=look.colour, marker=look.marker) for look in looks.values()]
        figure.legend(handles, labels, loc="outside lower center", ncols=columns)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(title=title, caption=caption, svg=svg.getvalue())


def make_plots(evaluation: Evaluation) -> list[Plot]:
    return list(_Plotter(evaluation).plots())


class _Plotter:
    def __init__(self, evaluation: Evaluation) -> None:
        self._exhibits = evaluation._exhibits
        self._files = by_file(evaluation)
        self._first = next(iter(self._files.values()))
        self._looks = looks_of(self._exhibits.tokenizers)

    def plots(self) -> Iterator[Plot]:
        metrics, file = self._first[0].metrics, printable(self._first[0].file)
        if "boundary_f1" in metrics:
            caption = f"On {file}, with 95% intervals. Up and to the right is better."
            yield self._plot("Compression against morphology", caption, self._morphology)
        if len({result.vocab_size for result in self._first}) > 1:
            caption = f"On {file}. Sizes of one algorithm on one corpus are joined by a line."
            yield self._plot("Compression against vocabulary size", caption, self._sizes)
        caption = "The text pieces of each vocabulary, not counting the space that starts a word."
        yield self._plot("Piece lengths", caption, self._lengths)
        caption = f"On {file}. Where a line drops away, the remaining pieces are hardly used."
        yield self._plot("Rank against frequency", caption, self._ranks)
        if "gini" in metrics:
            caption = (
                "The same sentences in each language. A hatched bar is of a model that loses text."
            )
            height = 1 + len(self._files) * (0.12 + 0.1 * len(self._looks))
            yield self._plot("Cost by language", caption, self._languages, max(3, height))

    def _plot(
        self, title: str, caption: str, draw: Callable[[Axes], None], height: float = 3
    ) -> Plot:
        return draw_plot(title, caption, draw, self._looks, height)

    def _lengths(self, axes: Axes) -> None:
        for model, tokenizer in self._exhibits.tokenizers.items():
            look, shares = self._looks[model], piece_length_shares(tokenizer)
            axes.plot(np.arange(len(shares)) + 1, shares, color=look.colour, marker=look.marker)
        ticks = [1, *range(4, LONGEST_PLOTTED, 4)]
        axes.set_xticks([*ticks, LONGEST_PLOTTED], [*map(str, ticks), f"{LONGEST_PLOTTED}+"])
        axes.yaxis.set_major_locator(MaxNLocator(steps=_ROUND_STEPS))
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.set(xlabel="Characters", ylabel="Share of pieces", ylim=(0, None))

    def _ranks(self, axes: Axes) -> None:
        axes.set(xlabel="Rank", ylabel="Occurrences", yscale="log", ylim=(0.7, 10))
        for model, counts in self._exhibits.piece_counts.items():
            descending = np.sort(counts[counts > 0])[::-1]
            axes.plot(np.arange(len(descending)) + 1, descending, color=self._looks[model].colour)
            axes.set_ylim(top=max(axes.get_ylim()[1], 2 * counts.max()))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=_ROUND_STEPS, integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.minorticks_off()

    def _morphology(self, axes: Axes) -> None:
        for result in self._first:
            self._point(axes, result, result.metrics["bytes_per_token"], "boundary_f1")
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=_ROUND_STEPS))
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
        axes.set(xlabel="Bytes per token", ylabel="Boundary F1")
        axes.margins(0.15)

    def _sizes(self, axes: Axes) -> None:
        families: dict[object, list[tuple[int, float]]] = {}
        for result in self._first:
            self._point(axes, result, result.vocab_size, "bytes_per_token")
            vocabulary = self._exhibits.tokenizers[result.model].vocabulary
            point = (result.vocab_size, result.metrics["bytes_per_token"].value)
            if "library" not in vocabulary.origin:  # those files do not say what they learned from
                family = (vocabulary.algo, vocabulary.rules, *sorted(vocabulary.origin.items()))
                families.setdefault(family, []).append(point)
        for points in families.values():
            axes.plot(*zip(*sorted(points), strict=True), color="#bbbbbb", zorder=1)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=_ROUND_STEPS, integer=True))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        axes.set(xlabel="Vocabulary size", ylabel="Bytes per token")
        axes.margins(0.1)

    def _languages(self, axes: Axes) -> None:
        rows, thickness = np.arange(len(self._files)), 0.8 / len(self._looks)
        for position, look in enumerate(self._looks.values()):
            for row, results in enumerate(self._files.values()):
                counts = results[position].counts
                axes.barh(
                    row - 0.4 + (position + 0.5) * thickness,
                    counts["tokens"] / counts["documents"],
                    thickness,
                    facecolor=look.colour,
                    edgecolor="white",
                    linewidth=0,
                    hatch="////" if loses_text(results[position]) else None,
                )
        axes.set_yticks(rows, [_label(name, 20) for name in distinct_parts(list(self._files))])
        axes.set(xlabel="Tokens per line", ylim=(len(rows) - 0.4, -0.6))
        axes.grid(visible=False, axis="y")

    def _point(self, axes: Axes, result: EvaluationResult, x: Estimate | int, metric: str) -> None:
        look, y = self._looks[result.model], result.metrics[metric]
        place, x_error = (x, None) if isinstance(x, int) else (x.value, _error_bar(x))
        axes.errorbar(
            place, y.value, _error_bar(y), x_error, color=look.colour, marker=look.marker, ms=7
        )


def _error_bar(estimate: Estimate) -> list[list[float]] | None:
    if estimate.low is None or estimate.high is None:
        return None
    return [[estimate.value - estimate.low], [estimate.high - estimate.value]]


def piece_length_shares(tokenizer: Tokenizer) -> NDArray[np.float64]:
    """The share of text pieces of 1, 2, ... characters. The last share takes all longer ones."""
    pieces = tokenizer.vocabulary.ids_of_kind(Kind.TEXT)
    lengths = [len(piece.removeprefix(b" ").decode(errors="replace")) for piece in pieces]
    positions = np.array(lengths, np.int64).clip(1, LONGEST_PLOTTED) - 1
    return np.bincount(positions, minlength=LONGEST_PLOTTED) / max(len(pieces), 1)


def _label(name: str, longest: int = _LONGEST_LABEL) -> str:
    """A name that matplotlib will neither read as mathematics nor let crowd out the plot."""
    name = printable(name)
    if len(name) > longest:
        name = name[: longest // 2 - 1] + "…" + name[-longest // 2 :]
    return name.replace("$", r"\$")
