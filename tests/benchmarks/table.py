"""Saved results as a Markdown table: medians, ratios, and whether each target is met."""

from statistics import median

HEADINGS = ["Work", "Figure", "tokwb", "Best peer", "Ratio", "Target", "Result", "Floor"]
LABELS = {
    "speed": "speed",
    "seconds": "time",
    "peak_mb": "peak memory",
    "bytes_per_token": "bytes per token",
    "ids": "ids",
}


def markdown(rows):
    lines = [HEADINGS, ["---"] * len(HEADINGS)]
    for row in rows:
        targets = row["targets"] or [
            {"figure": figure, "peers": [], "least": None, "most": None}
            for figure in ("seconds", "peak_mb")
        ]
        for number, target in enumerate(targets):
            title = "" if number else _title(row)
            lines.append([title, LABELS[target["figure"]], *_cells(row, target)])
    table = ["| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines]
    return "\n".join([*table, "", *_notes(rows)])


def _title(row):
    distinct = row["samples"]["tokwb"][0].get("distinct_words")
    return row["title"] + (f" ({distinct:,} distinct words)" if distinct else "")


def _cells(row, target):
    """From the column of our figure to that of the floor."""
    figure, samples = target["figure"], row["samples"]
    failed = [name for name in ["tokwb", *target["peers"]] if _error(samples[name])]
    peers = [name for name in target["peers"] if name not in failed]
    if "tokwb" in failed or (failed and not peers):
        return ["", "", "", "", f"not measured: {failed[0]} failed", ""]
    if figure == "ids":
        digests = {sample["ids"] for name in ["tokwb", *peers] for sample in samples[name]}
        same = len(digests) == 1
        return ["", peers[0], "same" if same else "different", "same", _result(same), ""]
    value, peer_cell, unit = _median(samples["tokwb"], figure), "", " MB"
    if peers:
        best = max if figure in ("speed", "bytes_per_token") else min
        peer = best(peers, key=lambda name: _median(samples[name], figure))
        value /= _median(samples[peer], figure)
        peer_cell, unit = f"{_shown(samples[peer], figure)}, {peer}", "×"
    ratio = f"{value:.{4 if figure == 'bytes_per_token' else 2}f}×" if peers else ""
    goal, result = _verdict(value, target, unit)
    result += f", without {' and '.join(failed)}" if failed else ""
    return [_shown(samples["tokwb"], figure), peer_cell, ratio, goal, result, _floor(row, figure)]


def _verdict(value, target, unit):
    if target["least"] is not None:
        return f"≥ {target['least']:.4g}{unit}", _result(value >= target["least"])
    if target["most"] is not None:
        return f"≤ {round(target['most'], 2):g}{unit}", _result(value <= target["most"])
    return "", ""


def _result(met):
    return "met" if met else "**missed**"


def _floor(row, figure):
    samples = row["samples"].get(row["floor"])
    if samples is None or _error(samples):
        return ""
    return f"{_shown(samples, figure)}, {row['floor']}"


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
