"""Repeat Bostrom and Durrett's comparison, and rewrite the tables and the plot of its docs page.

The bundled models come first. The reference engines' models are trained unless WORK holds them.
"""

import argparse
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tokwb
from tokwb.corpus.documents import read_batches
from tokwb.corpus.read_options import ReadOptions
from tokwb.formats.verification import to_native
from tokwb.runtime.progress import silent
from tokwb.views.evaluation.plots import LONGEST_PLOTTED, piece_length_shares
from tokwb.views.pages import COLOURS

DOCS = Path(__file__).resolve().parents[2] / "docs"
SUFFIX_OF_ENGINE = {"sentencepiece": ".model", "tokenizers": ".tokenizer.json"}
ALGORITHM_NAMES = {"bpe": "BPE", "unigram": "unigram"}
PHRASES = {
    "furiously": ("_fur iously", "_fur ious ly"),
    "tricycles": ("_t ric y cles", "_tri cycle s"),
    "Completely preposterous suggestions": (
        "_Comple t ely _prep ost erous _suggest ions",
        "_Complete ly _pre post er ous _suggestion s",
    ),
}
PUBLISHED = {
    "Published BPE": ["1.343", "4.721", "38.6 / 12.9 / 19.3", "", "about 15,500", "", ""],
    "Published unigram": ["1.318", "4.633", "62.2 / 20.1 / 30.3", "", "about 17,000", "", ""],
}
PUBLISHED_FAVOURITES = ["`_H _L _M _T _B`", "`s . , ed d ing e ly`"]
FIGURE_HEADERS = [
    "",
    "Tokens per word",
    "Tokens per word type",
    "Boundary P / R / F1, weighted",
    "By type",
    "Collapse at rank",
    "Mean piece length",
    "Bytes per token",
]
LINE_STYLES = ("-", "--", ":")


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def piece_counts(tokenizers, path):
    counts = {name: np.zeros(model.vocab_size, np.int64) for name, model in tokenizers.items()}
    for batch in read_batches(path, ReadOptions(), silent):
        for name, model in tokenizers.items():
            counts[name] += np.bincount(model.encode_flat(batch)[0], minlength=model.vocab_size)
    return counts


def collapse_rank(counts):
    """The first rank past 10,000 whose frequency is under half of that 500 ranks before."""
    descending = np.sort(counts)[::-1]
    ranks = np.arange(10_000, len(counts))
    return min(ranks[2 * descending[ranks] < descending[ranks - 500]] + 1, default=len(counts))


def splits_table(tokenizers):
    rows = [
        [name, *(f"`{splits[position]}`" for splits in PHRASES.values())]
        for position, name in enumerate(PUBLISHED)
    ]
    for name, model in tokenizers.items():
        rows.append([name, *(f"`{' '.join(model.segment(phrase))}`" for phrase in PHRASES)])
    alike = {}
    for name, *splits in rows:
        alike.setdefault(tuple(splits), []).append(name)
    return table(["", *PHRASES], [[", ".join(names), *splits] for splits, names in alike.items()])


def figures_table(tokenizers, results, counts):
    rows = [[name, *cells] for name, cells in PUBLISHED.items()]
    for (name, model), result in zip(tokenizers.items(), results, strict=True):
        value = {key: estimate.value for key, estimate in result.metrics.items()}
        weighted, by_type = (
            " / ".join(
                f"{100 * value[f'boundary_{score}{suffix}']:.1f}"
                for score in ("precision", "recall", "f1")
            )
            for suffix in ("_weighted", "")
        )
        shares = piece_length_shares(model)
        rows.append(
            [
                name,
                f"{value['tokens_per_word']:.3f}",
                f"{value['tokens_per_word_type']:.3f}",
                weighted,
                by_type,
                f"{round(collapse_rank(counts[name]), -2):,}",
                f"{shares @ np.arange(1, len(shares) + 1):.2f}",
                f"{value['bytes_per_token']:.3f}",
            ]
        )
    return table(FIGURE_HEADERS, rows)


def favourites_table(tokenizers, counts):
    """For each engine, the pieces with the greatest excess of uses over its other model."""
    uses = {
        name: {model.shown_piece(id_): count for id_, count in enumerate(counts[name].tolist())}
        for name, model in tokenizers.items()
    }

    def favourites(name, other):
        ranked = sorted(uses[name], key=lambda piece: uses[other].get(piece, 0) - uses[name][piece])
        return f"`{' '.join(ranked[:8])}`"

    names = list(tokenizers)
    rows = [
        [bpe.split()[0], favourites(bpe, unigram), favourites(unigram, bpe)]
        for bpe, unigram in zip(names[::2], names[1::2], strict=True)
    ]
    return table(
        ["", "More by BPE", "More by unigram"], [["Published", *PUBLISHED_FAVOURITES], *rows]
    )


def draw(tokenizers, counts, path):
    figure = Figure((9, 3.9), layout="constrained")
    lengths, ranks = figure.subplots(1, 2)
    for position, (name, model) in enumerate(tokenizers.items()):
        look = {"color": COLOURS[position % 2], "linestyle": LINE_STYLES[position // 2 % 3]}
        lengths.plot(range(1, LONGEST_PLOTTED + 1), 100 * piece_length_shares(model), **look)
        used = np.sort(counts[name][counts[name] > 0])[::-1]
        ranks.plot(np.arange(len(used)) + 1, used, label=name, **look)
    for position, rank in enumerate((15_500, 17_000)):
        ranks.axvline(rank, color=COLOURS[position], alpha=0.25, linewidth=4)
    lengths.set(title="Piece lengths", xlabel="Characters", ylabel="Pieces (%)", ylim=(0, None))
    ranks.set(title="Rank against frequency", xlabel="Rank", ylabel="Occurrences", yscale="log")
    ranks.set(ylim=(1, 1e5), xticks=range(0, 20_001, 5000))
    for axes in (lengths, ranks):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=len(tokenizers) // 2, frameon=False)
    figure.savefig(path, dpi=100, metadata={"Software": None})


def load_models(train, work):
    """By the name of their row: each engine's BPE model, and then its unigram model."""
    models = {f"tokwb {name}": f"en-{algo}-20k" for algo, name in ALGORITHM_NAMES.items()}
    work.mkdir(parents=True, exist_ok=True)
    for engine, suffix in SUFFIX_OF_ENGINE.items():
        for algo, name in ALGORITHM_NAMES.items():
            path = models[f"{engine} {name}"] = work / f"{engine}-{algo}-20k{suffix}"
            if not path.exists():
                print(f"Training {path}", flush=True)
                tokwb.train(train, engine=engine, algo=algo, vocab=20_000).save(path)
    # An import gives the library's ids, and encodes the training text many times faster.
    return {name: to_native(tokwb.load(model)) for name, model in models.items()}


def replace_tables(page, tables):
    *before, section = page.read_text("utf-8").partition("## Bostrom and Durrett")
    prose = re.split(r"(?m)(?:^\|.*\n)+", section)
    parts = [text + rows for text, rows in zip(prose, [*tables, ""], strict=True)]
    page.write_text("".join([*before, *parts]), "utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="the text that the bundled models learned from")
    parser.add_argument("heldout")
    parser.add_argument("gold")
    parser.add_argument("work", type=Path, help="a folder for the reference engines' models")
    arguments = parser.parse_args()

    tokenizers = load_models(arguments.train, arguments.work)
    evaluation = tokwb.evaluate(arguments.heldout, models=tokenizers.values(), gold=arguments.gold)
    counts = piece_counts(tokenizers, arguments.train)
    tables = [
        splits_table(tokenizers),
        figures_table(tokenizers, evaluation.results, counts),
        favourites_table(tokenizers, counts),
    ]
    print(*tables, sep="\n")
    draw(tokenizers, counts, DOCS / "img" / "bostrom-durrett.png")
    replace_tables(DOCS / "metrics.md", tables)


if __name__ == "__main__":
    main()
