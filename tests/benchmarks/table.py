"""Saved results as Markdown tables: each figure, and its ratio to the best peer of each line."""

from collections import defaultdict
from statistics import median

from workshop import REFERENCE

PREVIOUS = "previous release"
LABELS = {
    "speed": "speed",
    "seconds": "time",
    "peak_mb": "peak memory",
    "bytes_per_token": "bytes per token",
    "ids": "ids",
}
LOOP_HEADINGS = {
    "lines": ["A call per line, MB/s", "The fastest peer", "Times as fast"],
    "flat": ["In bulk, MB/s", "The fastest peer", "Times as fast"],
    "ready": ["Ready", "The fastest peer", "Times as long"],
}


def markdown(rows):
    tables = list(_tables_of_tokenizers([row for row in rows if row["place"]]))
    if others := [row for row in rows if not row["place"]]:
        tables.append(_table_of_works(others))
    return "\n\n".join([*tables, "\n".join(_notes(rows))])


def qualified(row, named, is_race):
    """The named peers whose figures count. In a race, these ran in this sitting, with right ids."""
    peers = [name for name in named if _has_run(row["samples"][name])]
    if not is_race:
        return peers
    return [name for name in peers if name not in row["settled"] and not _differs(row, name)]


def leaders(row, named, margin, figures):
    """The racers that take at most `margin` times the fastest one's time, by any of `figures`."""
    peers = {name: row["samples"][name] for name in qualified(row, named, is_race=True)}
    best = min(peers.values(), key=lambda samples: _figure(samples, "seconds"), default=None)
    return [
        name
        for name, samples in peers.items()
        if any(_figure(samples, figure) <= margin * _figure(best, figure) for figure in figures)
    ]


def _table(headings, lines):
    lines = [headings, ["---"] * len(headings), *lines]
    escaped = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def _table_of_works(rows):
    headings = ["Work", "Figure", "tokwb", "Peer", "Ratio", "Runs"]
    has_previous = any(PREVIOUS in row["samples"] for row in rows)
    lines = []
    for row in rows:
        for number, (figure, *contest) in enumerate(row["contests"]):
            cells = ["" if number else _title(row), LABELS[figure], *_cells(row, figure, *contest)]
            lines.append(cells + [_previous(row, figure)] * has_previous)
    return _table(headings + [PREVIOUS.capitalize()] * has_previous, lines)


def _tables_of_tokenizers(rows):
    """For each text, a line for each tokenizer, with its loops side by side."""
    by_text = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        text, tokenizer, loop = row["place"]
        by_text[text][tokenizer][loop] = _race_cells(row)
    for text, tokenizers in by_text.items():
        loops = [loop for loop in LOOP_HEADINGS if any(loop in t for t in tokenizers.values())]
        headings = [heading for loop in loops for heading in LOOP_HEADINGS[loop]]
        lines = [
            [name, *(cell for loop in loops for cell in cells.get(loop, [""] * 3))]
            for name, cells in tokenizers.items()
        ]
        yield f"{text}:\n\n" + _table(["Tokenizer", *headings], lines)


def _race_cells(row):
    """Our figure, the peer's, and their ratio, which is bold where we lose."""
    ((figure, *contest),) = row["contests"]
    ours, peer, ratio, _ = _cells(row, figure, *contest)
    if previous := _previous(row, figure):
        ours += f" (was {previous})"
    if _differs(row, "tokwb"):
        ratio = "**different ids**"
    elif ratio and (float(ratio) < 1 if figure == "speed" else float(ratio) > 1):
        ratio = f"**{ratio}**"
    return [cell.replace(" MB/s", "") for cell in (ours, peer, ratio)]


def _title(row):
    distinct = next((s.get("distinct_words") for s in row["samples"]["tokwb"]), None)
    return row["title"] + (f" ({distinct:,} distinct words)" if distinct else "")


def _cells(row, figure, named, is_race):
    """Our figure, the best peer's, their ratio, and how often each was run."""
    samples = row["samples"]
    ours, peers = samples["tokwb"], qualified(row, named, is_race)
    if _error(ours):
        return ["failed", "", "", ""]
    shown = _shown(ours, figure) if ours and figure != "ids" else ""
    if not peers:
        return [shown, "none" if named else "", "", str(len(ours))]
    if figure == "ids":
        digests = {sample["ids"] for name in ["tokwb", *peers] for sample in samples[name]}
        verdict = "same" if len(digests) == 1 else "**different**"
        return ["", ", ".join(peers), verdict if ours else "", ""]
    best = max if figure in ("speed", "bytes_per_token") else min
    peer = best(peers, key=lambda name: _figure(samples[name], figure))
    ratio = _figure(ours, figure) / _figure(samples[peer], figure) if ours else None
    return [
        shown,
        f"{peer}, {_shown(samples[peer], figure)}",
        f"{ratio:.{4 if figure == 'bytes_per_token' else 2}f}" if ours else "",
        f"{len(ours)}, {len(samples[peer])}",
    ]


def _previous(row, figure):
    samples = row["samples"].get(PREVIOUS)
    if not (_has_run(samples) and _has_run(row["samples"]["tokwb"])):
        return ""
    if figure == "ids":
        return "same" if samples[0]["ids"] == row["samples"]["tokwb"][0]["ids"] else "**different**"
    return _shown(samples, figure)


def _figure(samples, figure):
    if figure == "speed":
        return 1 / _figure(samples, "seconds")
    # An encoding loop is so short that a neighbour on the host can slow a whole run.
    is_loop = figure == "seconds" and "bytes_per_token" in samples[0] and "ids" in samples[0]
    return (min if is_loop else median)(sample[figure] for sample in samples)


def _shown(samples, figure):
    if figure == "peak_mb":
        return f"{_figure(samples, figure):,.0f} MB"
    if figure == "bytes_per_token":
        return f"{_figure(samples, figure):.4f}"
    seconds = _figure(samples, "seconds")
    if "megabytes" in samples[0]:
        return f"{samples[0]['megabytes'] / seconds:,.1f} MB/s"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def _error(samples):
    return next((sample["error"] for sample in samples if "error" in sample), None)


def _has_run(samples):
    return bool(samples) and not _error(samples)


def _differs(row, name):
    """Whether its ids are not known to be the reference's."""
    right = {sample.get("ids") for sample in row["samples"][REFERENCE]}
    return any(sample["ids"] not in right for sample in row["samples"][name] if "ids" in sample)


def _notes(rows):
    for machine in dict.fromkeys(row["machine"] for row in rows):
        yield f"- Measured on {machine}."
    if any(set(row["settled"]) - {REFERENCE} for row in rows):
        yield "- Peers that were far behind or gave other ids in an earlier sitting were not run."
    left_out = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row["earlier"]:
            yield f"- {row['title']}: {', '.join(row['earlier'])} measured in an earlier sitting."
        racers = {name for _, peers, is_race in row["contests"] if is_race for name in peers}
        text, tokenizer, _ = row["place"] or (None, "our byte-level model", None)
        for name, samples in row["samples"].items():
            if (error := _error(samples)) and name not in racers:
                yield f"- {row['title']}: {name} failed with `{error[:200].replace('`', '')}`."
            elif error:
                left_out[name, "fails on"][tokenizer] = {}
            elif name in racers and _differs(row, name):
                left_out[name, "gives other ids for"][tokenizer][text] = None
    for (name, reason), tokenizers in sorted(left_out.items()):
        places = (f"{t} ({', '.join(filter(None, texts))})" for t, texts in tokenizers.items())
        yield f"- {name} {reason} {', '.join(p.removesuffix(' ()') for p in places)}."
