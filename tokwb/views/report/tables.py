"""An evaluation as tables of finished text, which each format then only has to draw."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from statistics import fmean

from tokwb.evaluation.bootstrap import FEWEST_UNITS
from tokwb.evaluation.metrics.compression import RENYI_ORDER
from tokwb.evaluation.metrics.table import METRICS, Section, contests
from tokwb.evaluation.records import SIGNIFICANCE, Estimate, Evaluation, EvaluationResult
from tokwb.text.notation import printable
from tokwb.views.report.figures import figure_of
from tokwb.views.terminal import counted

BEST = "*"
NOISE = "~"
LOSS = "!"

MOST_FILES_APART = 3
"""With more files than this, tokens and verdicts are tallied, and a page folds each file."""
MOST_MODELS_ACROSS = 3
"""With more models than this the tables are wide, so an overview gives each model a row."""

MOST_FILES_LISTED = 10
"""With more files than this, the table of tokens lists only the largest."""


@dataclass(frozen=True, kw_only=True)
class Cell:
    value: str
    margin: str = ""
    is_best: bool = False
    is_noise: bool = False
    is_loss: bool = False
    detail: str = ""
    """The interval and the p-value, for a format that has room."""

    @property
    def marks(self) -> str:
        return BEST * self.is_best + NOISE * self.is_noise + LOSS * self.is_loss


@dataclass(frozen=True)
class Row:
    label: str
    meaning: str
    cells: list[Cell]


@dataclass(frozen=True, kw_only=True)
class Table:
    title: str
    caption: str
    columns: list[str]
    rows: list[Row]
    is_of_one_file: bool = False
    is_overview: bool = False
    """Its rows are the models. In every other table, the columns are."""


def by_file(evaluation: Evaluation) -> dict[str, list[EvaluationResult]]:
    files: dict[str, list[EvaluationResult]] = {}
    for result in evaluation.results:
        files.setdefault(result.file, []).append(result)
    return files


def make_tables(evaluation: Evaluation, *, each_file: bool = True) -> list[Table]:
    files = list(by_file(evaluation).values())
    is_wide = len(files[0]) > MOST_MODELS_ACROSS or len(files) > MOST_FILES_APART
    tables = [_overview(evaluation, files)] if is_wide else []
    tables += [_file_table(evaluation, results) for results in files if each_file]
    if len(files) > MOST_FILES_APART:
        tables.append(_token_table(files))
    if "boundary_f1" in files[0][0].metrics:
        tables.append(_morphology_table(evaluation, files[0]))
    if "gini" in files[0][0].metrics:
        tables.append(_language_table(evaluation, files))
    return tables


def legend(evaluation: Evaluation, *, each_file: bool = True) -> Iterator[str]:
    """How to read the tables."""
    first = evaluation.results[0]
    has_intervals = each_file or {"boundary_f1", "gini"} & first.metrics.keys()
    if has_intervals:
        yield "± is half of a 95% bootstrap interval."
    if has_intervals and evaluation.verdicts:
        yield f"{BEST} wins a verdict, by more than noise."
        yield (
            f"{NOISE} is within noise of {printable(first.model)} (p >= {SIGNIFICANCE}). The test "
            "is paired, so it can tell figures apart even where their intervals overlap."
        )
    if any(map(loses_text, evaluation.results)):
        yield f"{LOSS} the model does not give all of the text back, which can flatter it."
    if each_file:
        yield f"Renyi efficiency is of order {RENYI_ORDER}, over the log of the vocabulary size."
    if "bits_per_byte" in first.metrics:
        yield (
            f"Nats, perplexity and bits are of a Kneser-Ney {evaluation._exhibits.lm_order}-gram "
            "model. Only bits per byte compares across tokenizers."
        )


def _overview(evaluation: Evaluation, files: list[list[EvaluationResult]]) -> Table:
    first = files[0]
    figures = [Row("Pieces", "", [Cell(value=f"{result.vocab_size:,}") for result in first])]
    for metric in filter(first[0].metrics.__contains__, contests()):
        if len(files) == 1 or METRICS[metric].section is not Section.FILE:
            figures.append(_row(evaluation, first, metric))
            continue
        figures.append(_pooled_row(files, metric))
        if len(files) <= MOST_FILES_APART:
            for name, results in zip(_short_names(files), files, strict=True):
                figures.append(replace(_row(evaluation, results, metric), label=f"on {name}"))
    where = printable(first[0].file) if len(files) == 1 else f"all {len(files):,} files together"
    by_model = zip(first, *(figure.cells for figure in figures), strict=True)
    return Table(
        title="Overview",
        caption=f"The figures behind the verdicts, on {where}.",
        columns=[figure.label for figure in figures],
        rows=[Row(printable(result.model), "", cells) for result, *cells in by_model],
        is_overview=True,
    )


def _pooled_row(files: list[list[EvaluationResult]], metric: str) -> Row:
    """A ratio over all files: the mean of their ratios, each weighted by its denominator."""
    figure, cells = figure_of(metric), []
    for results in zip(*files, strict=True):
        weights = [result.counts[contests()[metric].per] for result in results]
        values = [result.metrics[metric].value for result in results]
        value = figure.number(fmean(values, weights) if any(weights) else 0)
        is_loss = METRICS[metric].helped_by_loss and any(map(loses_text, results))
        cells.append(Cell(value=value, is_loss=is_loss))
    return Row(figure.label, figure.meaning, cells)


def _file_table(evaluation: Evaluation, results: list[EvaluationResult]) -> Table:
    first = results[0]
    rows = [
        Row("Vocabulary size", "", [Cell(value=f"{result.vocab_size:,}") for result in results]),
        Row("Tokens", "", [Cell(value=f"{result.counts['tokens']:,}") for result in results]),
        *(_row(evaluation, results, key) for key in _measured(first, Section.FILE)),
    ]
    table = _table(printable(first.file), " ".join(_describe_text(first)), results, rows)
    return replace(table, is_of_one_file=True)


def _measured(result: EvaluationResult, section: Section) -> list[str]:
    return [metric for metric in result.metrics if METRICS[metric].section is section]


def _describe_text(result: EvaluationResult) -> Iterator[str]:
    counts = result.counts
    size = f"{counted(counts['documents'], 'document')}, {counted(counts['bytes'], 'byte')}"
    if "words" in counts:
        yield f"{size}, {counted(counts['words'], 'word')}."
    else:
        yield f"{size}. Spaces do not divide it into words, so word figures are withheld."
    if "boundary_f1_weighted" in result.metrics:
        yield f"It has {counts['gold_words_in_text']:,} of the gold words."
    elif "gold_words" in counts and "words" in counts:
        yield "It has no gold word of several morphs, so weighted figures are withheld."
    if counts["documents"] < FEWEST_UNITS:
        yield f"Intervals and tests need at least {FEWEST_UNITS} documents."


def _token_table(files: list[list[EvaluationResult]]) -> Table:
    def row(name: str, group: list[list[EvaluationResult]]) -> Row:
        cells = [
            Cell(
                value=f"{sum(result.counts['tokens'] for result in results):,}",
                is_loss=any(map(loses_text, results)),
            )
            for results in zip(*group, strict=True)
        ]
        return Row(name, "", cells)

    listed, caption = files, "What each file costs with each model."
    if len(files) > MOST_FILES_LISTED:
        listed = nlargest(MOST_FILES_APART, files, lambda results: results[0].counts["bytes"])
        caption = "What the largest files cost. --json has every file, and --pool joins them."
    rows = [row(name, [file]) for name, file in zip(_short_names(listed), listed, strict=True)]
    return _table("Tokens", caption, files[0], [*rows, row(f"All {len(files):,} files", files)])


def _short_names(files: list[list[EvaluationResult]]) -> Iterator[str]:
    return map(printable, distinct_parts([results[0].file for results in files]))


def _morphology_table(evaluation: Evaluation, results: list[EvaluationResult]) -> Table:
    counts = results[0].counts
    caption = f"{counted(counts['gold_words'], 'gold word')}, each counted once."
    if counts["gold_left_out"]:
        caption += (
            f" Entries left out: {counts['gold_left_out']:,} (not all letters, not spelled by "
            "their morphs, or repeated)."
        )
    rows = [
        _row(evaluation, results, metric) for metric in _measured(results[0], Section.MORPHOLOGY)
    ]
    return _table("Morphology", caption, results, rows)


def _language_table(evaluation: Evaluation, files: list[list[EvaluationResult]]) -> Table:
    first, *others = files
    base, *names = _short_names(files)
    rows = [Row(base, "", [Cell(value="1.00")] * len(first))]
    for name, results in zip(names, others, strict=True):
        rows.append(Row(name, "", _row(evaluation, results, "relative_tokens").cells))
    rows.append(_row(evaluation, first, "gini"))
    caption = f"Tokens for the same sentences, relative to what each model needs for {base}."
    return _table("Languages", caption, first, rows)


def _table(title: str, caption: str, results: list[EvaluationResult], rows: list[Row]) -> Table:
    models = [printable(result.model) for result in results]
    return Table(title=title, caption=caption, columns=models, rows=rows)


def _row(evaluation: Evaluation, results: list[EvaluationResult], metric: str) -> Row:
    leaders = [
        verdict.best
        for verdict in evaluation.verdicts
        if verdict.metric == metric
        and verdict.file in (None, results[0].file)
        and (verdict.runner_up is None or is_significant(verdict.p_value))
    ]
    is_across_files = METRICS[metric].contest and METRICS[metric].section is not Section.FILE
    is_spoiled = METRICS[metric].helped_by_loss or metric == "round_trip_rate"
    judged_on = evaluation.results if is_across_files else results
    lossy = [result.model for result in judged_on if is_spoiled and loses_text(result)]
    cells = [
        make_cell(metric, result.metrics[metric], result.model in leaders, result.model in lossy)
        for result in results
    ]
    return Row(figure_of(metric).label, figure_of(metric).meaning, cells)


def make_cell(metric: str, estimate: Estimate, is_best: bool, is_loss: bool) -> Cell:
    figure, detail = figure_of(metric), ""
    if estimate.low is not None and estimate.high is not None:
        detail = f"95% interval: {figure.number(estimate.low)} to {figure.number(estimate.high)}"
    if estimate.p_value is not None:
        detail += f"; against the first model, {p_value_text(estimate.p_value)}"
    is_tested = estimate.p_value is not None and estimate.low != estimate.high
    return Cell(
        value=figure.number(estimate.value),
        margin=figure.margin(estimate),
        is_best=is_best,
        is_noise=is_tested and not is_significant(estimate.p_value),
        is_loss=is_loss,
        detail=detail,
    )


def loses_text(result: EvaluationResult) -> bool:
    return result.metrics["round_trip_rate"].value < 1


def is_significant(p_value: float | None) -> bool:
    return p_value is not None and p_value < SIGNIFICANCE


def p_value_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def name_parts(name: str) -> list[str]:
    """A model's name has no spaces to wrap at, so it may be broken after its punctuation."""
    return re.split(r"(?<=[/:._-])(?=\w)", name)


def distinct_parts(paths: Sequence[str]) -> Sequence[str]:
    """`news.eng.txt` and `news.deu.txt` give `eng` and `deu`: the last part that differs in all."""
    split = [path.replace(os.sep, ".").replace(":", ".").split(".") for path in paths]
    for parts in zip(*map(reversed, split), strict=False):
        if len(set(parts)) == len(paths):
            return parts
    return paths
