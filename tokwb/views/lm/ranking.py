"""A ranking of tokenizers, by bits per byte or on a task, as a report like that of `eval`."""

from collections.abc import Iterator, Mapping

import numpy as np
from rich.console import Console

from tokwb.evaluation.records import SIGNIFICANCE, Estimate, Verdict
from tokwb.lm.models.sizes import shown_bytes
from tokwb.lm.records import Ranking, TaskRanking
from tokwb.views import report
from tokwb.views.lm.encoders import MEASURES
from tokwb.views.tables import BEST, LOSS_LEGEND, NOISE, Cell, Row, Table
from tokwb.views.text import counted

MOST_FILES_SHOWN = 50
_BITS = report.number_format("bits_per_byte")


def print_ranking(console: Console, ranking: Ranking | TaskRanking) -> None:
    _report(ranking).print(console)


def ranking_report(ranking: Ranking | TaskRanking) -> str:
    """Render one HTML page: the verdict, the figures, each seed's score and any learning curves."""
    from matplotlib.axes import Axes

    from tokwb.views.plots import Plotter

    plotter = Plotter(result.model for result in ranking.results)
    if isinstance(ranking, Ranking):
        title, scored_on, better = "by language models", "Held-out text", "Lower"
        measure, learned = "Bits per byte", ranking.results
        by_seed = {it.model: [run.bits_per_byte for run in it.runs] for it in ranking.results}
    else:
        title, scored_on, better = "on a task", "Test scores", "Higher"
        measure, learned = MEASURES[next(iter(ranking.results[0].metrics))], ()
        by_seed = {it.model: [100 * score for score in it.runs] for it in ranking.results}

    def scores(axes: Axes) -> None:
        for place, (model, values) in enumerate(by_seed.items()):
            colour = plotter.colours[model]
            axes.plot([place] * len(values), values, plotter.markers[model], color=colour)
            axes.hlines(sum(values) / len(values), place - 0.25, place + 0.25, colour)
        axes.set(ylabel=measure, xticks=[], xlim=(-0.6, len(by_seed) - 0.4))

    def curves(axes: Axes) -> None:
        for result in learned:
            megabytes = [point.bytes / 1e6 for point in result.runs[0].curve]
            nats = np.mean([[point.loss for point in run.curve] for run in result.runs], axis=0)
            bits_per_byte = nats / np.log(2) * result.tokens / result.bytes
            axes.plot(megabytes, bits_per_byte, color=plotter.colours[result.model])
        axes.set(xlabel="Megabytes read", ylabel=measure)

    caption = f"A mark for each seed, and their mean. {better} is better."
    plots = [plotter.plot(scored_on, caption, scores)]
    if learned:
        caption = "The training loss, as the mean over seeds."
        plots.append(plotter.plot("Learning curves", caption, curves))
    return _report(ranking).page(f"Tokenizers ranked {title}", plotter.colours, plots)


def _report(ranking: Ranking | TaskRanking) -> report.Report:
    leaders = report.clear_leaders(ranking.verdicts)
    if isinstance(ranking, Ranking):
        tables = [_bits_table(ranking, leaders), *_file_tables(ranking)]
        figures = {result.model: result.bits_per_byte for result in ranking.results}
        legend = list(_legend(figures, "held-out document"))
        if any(result.round_trip_rate < 1 for result in ranking.results):
            legend += [LOSS_LEGEND]
        legend += ["A small network overstates the differences that a large one would show."]
        values, unit = {model: f"{it.value:.4f}" for model, it in figures.items()}, "bits per byte"
    else:
        tables, metric = [_task_table(ranking, leaders)], next(iter(ranking.results[0].metrics))
        figures = {result.model: result.metrics[metric] for result in ranking.results}
        legend, unit = list(_legend(figures, "test example")), f"({MEASURES[metric]})"
        values = {model: points(figure).text for model, figure in figures.items()}
        legend += sacrebleu_legend(ranking.sacrebleu or {})
    conclusions = [_conclusion(verdict, values, unit) for verdict in ranking.verdicts]
    if isinstance(ranking, TaskRanking) and ranking.unlearned:
        evidence = (
            f"The networks on {', '.join(ranking.unlearned)} do not beat their control by more "
            "than noise. Raise --train-bytes, or use more seeds or test examples."
        )
        conclusions = [report.Conclusion("Language model", "There is no winner.", evidence)]
    return report.Report(tables, legend, conclusions, ranking.signature)


def _bits_table(ranking: Ranking, leaders: list[str]) -> Table:
    first, rows = ranking.results[0], list[Row]()
    for it in ranking.results:
        figure = it.bits_per_byte
        bits = _BITS.cell(figure, is_best=it.model in leaders, is_loss=it.round_trip_rate < 1)
        change = "" if it is first else f"{figure.value / first.bits_per_byte.value - 1:+.2%}"
        test = "" if figure.p_value is None else report.p_value_text(figure.p_value)
        sizes = [f"{it.vocab_size:,}", shown_bytes(it.bytes), f"{it.tokens:,}"]
        costs = [f"{it.parameters:,}", f"{it.flops:.2e}"]
        rows.append([it.model, bits, Cell(change, margin=test), *sizes, *costs])
    headers = ["", "Bits per byte", "Change", "Pieces", "Text", "Tokens", "Parameters", "FLOPs"]
    title = f"{ranking.size.capitalize()} {ranking.arch} networks, at equal {ranking.equal}"
    caption = (
        f"{counted(len(first.runs), 'seed')} each, scored on "
        f"{counted(ranking.heldout_documents, 'document')} "
        f"({shown_bytes(ranking.heldout_bytes)}). Fewer bits are better. Costs are of one run."
    )
    return Table(headers, rows, title=title, caption=caption, is_overview=True)


def _file_tables(ranking: Ranking) -> Iterator[Table]:
    """Yield a table of the held-out files, if there are several."""
    by_file = list(zip(*(result.files for result in ranking.results), strict=True))
    caption = "Bits per byte. Each file has its share of the text that was scored."
    if len(by_file) > MOST_FILES_SHOWN:
        caption += f" These are the largest of {len(by_file):,}; --json has all."
        by_file = sorted(by_file, key=lambda scores: -scores[0].bytes)[:MOST_FILES_SHOWN]
    rows: list[Row] = []
    for scores in by_file:
        pairs = zip(scores, ranking.results, strict=True)
        cells = (_BITS.cell(own.bits_per_byte, is_loss=it.round_trip_rate < 1) for own, it in pairs)
        rows.append([f"{scores[0].file} ({shown_bytes(scores[0].bytes)})", *cells])
    if len(rows) > 1:
        headers = ["", *(result.model for result in ranking.results)]
        yield Table(headers, rows, title="Each held-out file", caption=caption)


def _task_table(ranking: TaskRanking, leaders: list[str]) -> Table:
    first, rows = ranking.results[0], list[Row]()
    for it in ranking.results:
        ranked_by, *others = it.metrics.values()
        scores = [points(ranked_by, is_best=it.model in leaders), *map(points, others)]
        costs = [shown_bytes(it.bytes), f"{it.parameters:,}", f"{it.flops:.2e}"]
        control = f"{100 * it.control.value:.1f}" if it.control else ""
        rows.append([it.model, *scores, control, *costs])
    measures = [MEASURES[name] for name in first.metrics]
    headers = ["", *measures, "Control", "Text", "Parameters", "FLOPs"]
    title = f"{ranking.size.capitalize()} {ranking.arch} networks, trained to {ranking.task}"
    control = "a copy of the source" if ranking.sacrebleu else "the network without pretraining"
    caption = (
        f"{counted(len(first.runs), 'seed')} each, scored out of 100 on "
        f"{counted(first.counts['examples'], 'example')}. The control is {control}. "
        "Costs are for each seed."
    )
    return Table(headers, rows, title=title, caption=caption, is_overview=True)


def points(figure: Estimate, is_best: bool = False) -> Cell:
    """Write a score between 0 and 1 as points out of 100."""
    low, high = (None if end is None else 100 * end for end in (figure.low, figure.high))
    points = Estimate(value=100 * figure.value, low=low, high=high, p_value=figure.p_value)
    return report.NumberFormat(decimals=1).cell(points, is_best=is_best)


def sacrebleu_legend(signatures: Mapping[str, str]) -> list[str]:
    return [f"sacrebleu's {MEASURES[name]}: {text}" for name, text in signatures.items()]


def _legend(figures: dict[str, Estimate], unit: str) -> Iterator[str]:
    baseline, figure = next(iter(figures.items()))
    if figure.low is None:
        yield f"Intervals and tests need at least 2 seeds and 10 {unit}s."
        return
    yield f"± is half of a 95% interval, over both seeds and {unit}s."
    if len(figures) > 1:
        yield f"{BEST} leads, by more than noise."
        yield (
            f"{NOISE} is within noise of {baseline} (p >= {SIGNIFICANCE}). The test is "
            f"paired by {unit}, so it can tell figures apart whose intervals overlap."
        )


def _conclusion(verdict: Verdict, values: dict[str, str], unit: str) -> report.Conclusion:
    """Put a verdict in words. `values` has each model's figure, as it is to be written."""
    best, second = verdict.best, verdict.runner_up
    evidence = f"{values[best]} {unit}"
    if second is None:
        headline = f"{best} is the only model that loses no text."
    else:
        evidence += f", against {values[second]} for {second}"
        if report.is_significant(verdict.p_value):
            headline = f"{best} makes the better model."
        else:
            headline = f"{best} and {second} are too close to call."
    if verdict.p_value is not None:
        evidence += f" ({report.p_value_text(verdict.p_value)})"
    elif second is not None:
        evidence += ", but there are too few seeds or documents for a test"
    if verdict.passed_over:
        passed = ", ".join(f"{model} ({values[model]})" for model in verdict.passed_over)
        evidence += f". Better, but losing text: {passed}"
    return report.Conclusion("Language model", headline, f"{evidence}.")
