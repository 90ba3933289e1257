"""Saved results as a Markdown table: medians, and the ratio to the best peer of each line."""

from statistics import median

PREVIOUS = "previous release"
LABELS = {
    "speed": "speed",
    "seconds": "time",
    "peak_mb": "peak memory",
    "bytes_per_token": "bytes per token",
    "ids": "ids",
}


def markdown(rows):
    headings = ["Work", "Figure", "tokwb", "Peer", "Ratio", "Runs"]
    has_previous = any(PREVIOUS in row["samples"] for row in rows)
    headings += [PREVIOUS.capitalize()] * has_previous
    lines = [headings, ["---"] * len(headings)]
    for row in rows:
        for number, (figure, peers) in enumerate(row["contests"]):
            cells = ["" if number else _title(row), LABELS[figure], *_cells(row, figure, peers)]
            lines.append(cells + [_previous(row, figure)] * has_previous)
    table = ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines]
    return "\n".join([*table, "", *_notes(rows)])


def _title(row):
    distinct = row["samples"]["tokwb"][0].get("distinct_words")
    return row["title"] + (f" ({distinct:,} distinct words)" if distinct else "")


def _cells(row, figure, named):
    """Our figure, the best peer's, their ratio, and how often each was run."""
    samples = row["samples"]
    ours, peers = samples["tokwb"], [name for name in named if not _error(samples[name])]
    if _error(ours):
        return ["failed", "", "", ""]
    if not peers:
        shown = "" if figure == "ids" else _shown(ours, figure)
        return [shown, "failed" if named else "", "", str(len(ours))]
    if figure == "ids":
        digests = {sample["ids"] for name in ["tokwb", *peers] for sample in samples[name]}
        return ["", ", ".join(peers), "same" if len(digests) == 1 else "**different**", ""]
    best = max if figure in ("speed", "bytes_per_token") else min
    peer = best(peers, key=lambda name: _median(samples[name], figure))
    ratio = _median(ours, figure) / _median(samples[peer], figure)
    return [
        _shown(ours, figure),
        f"{peer}, {_shown(samples[peer], figure)}",
        f"{ratio:.{4 if figure == 'bytes_per_token' else 2}f}",
        f"{len(ours)}, {len(samples[peer])}",
    ]


def _previous(row, figure):
    samples = row["samples"].get(PREVIOUS)
    if not samples or _error(samples) or _error(row["samples"]["tokwb"]):
        return ""
    if figure == "ids":
        return "same" if samples[0]["ids"] == row["samples"]["tokwb"][0]["ids"] else "**different**"
    return _shown(samples, figure)


def _median(samples, figure):
    if figure == "speed":
        return 1 / _median(samples, "seconds")
    return median(sample[figure] for sample in samples)


def _shown(samples, figure):
    if figure == "peak_mb":
        return f"{_median(samples, figure):,.0f} MB"
    if figure == "bytes_per_token":
        return f"{_median(samples, figure):.4f}"
    seconds = _median(samples, "seconds")
    if "megabytes" in samples[0]:
        return f"{samples[0]['megabytes'] / seconds:,.1f} MB/s"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.2f} s"


def _error(samples):
    return next((sample["error"] for sample in samples if "error" in sample), None)


def _notes(rows):
    for machine in dict.fromkeys(row["machine"] for row in rows):
        yield f"- Measured on {machine}."
    for row in rows:
        if row["earlier"]:
            yield f"- {row['title']}: {', '.join(row['earlier'])} measured in an earlier sitting."
        for name, samples in row["samples"].items():
            if error := _error(samples):
                yield f"- {row['title']}: {name} failed with `{error[:200].replace('`', '')}`."
