"""What each unigram objective gains and costs, beside sentencepiece: the table of docs/unigram.md.

sentencepiece's models are trained unless WORK holds them, as it does after benchmark.py.
"""

import argparse
import zlib
from pathlib import Path

from jobs import Runner
from workshop import Workshop

import tokwb

OURS = {
    "likelihood": "unigram",
    "compression": "compression",
    "morphology": "morphology",
    "balanced": "balanced",
}
HEADINGS = [
    "Model",
    "Bytes per token",
    "Boundary F1",
    "F1, weighted",
    "Bits per byte",
    "Bytes per token, Japanese",
]


def write_lines(source, target, wanted):
    with open(source, encoding="utf-8") as lines:
        kept = (line for number, line in enumerate(lines, 1) if wanted(number, line))
        target.write_text("".join(kept), "utf-8")
    return target


def is_held_back(number, gold_line):
    """The objectives' settings were chosen on words with an even checksum."""
    return zlib.crc32(gold_line.partition("\t")[0].encode()) % 2 == 1


def models_of(corpus, shop, runner):
    jobs = {
        f"sentencepiece {algo}": shop.peer_train("sentencepiece", algo, corpus)
        for algo in ("unigram", "bpe")
    }
    jobs |= {f"`{objective}`": shop.train(kind, corpus) for objective, kind in OURS.items()}
    jobs["tokwb bpe"] = shop.train("bpe", corpus)
    for job in jobs.values():
        if not (job.keep and job.makes.exists()) and (error := runner.run(job).get("error")):
            raise SystemExit(error)
    return {name: job.makes for name, job in jobs.items()}


def cell(result, metric, scale=1, places=3):
    """A star marks a difference from the first row that the paired test does not put to noise."""
    estimate = result.metrics[metric]
    star = r"\*" if estimate.p_value is not None and estimate.p_value < 0.05 else ""
    return f"{scale * estimate.value:.{places}f}{star}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "heldout", "japanese", "gold", "work"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    paths = parser.parse_args()
    shop, runner = Workshop(paths.work, 32000, None), Runner(paths.work)
    gold = write_lines(paths.gold, paths.work / "held-back.tsv", is_held_back)
    nine_tenths = write_lines(paths.japanese, paths.work / "ja-train.txt", lambda n, _: n % 10)
    tenth = write_lines(paths.japanese, paths.work / "ja-heldout.txt", lambda n, _: not n % 10)

    models = models_of(paths.train, shop, runner)
    english = tokwb.evaluate(paths.heldout, models=models.values(), gold=gold, lm_train=paths.train)
    japanese = tokwb.evaluate(tenth, models=models_of(nine_tenths, shop, runner).values())
    rows = [HEADINGS, ["---"] * len(HEADINGS)]
    for name, en, ja in zip(models, english.results, japanese.results, strict=True):
        f1 = [cell(en, metric, 100, 1) for metric in ("boundary_f1", "boundary_f1_weighted")]
        bytes_en, bytes_ja = (cell(result, "bytes_per_token") for result in (en, ja))
        rows.append([name, bytes_en, *f1, cell(en, "bits_per_byte"), bytes_ja])
    print(*(f"| {' | '.join(row)} |" for row in rows), sep="\n")


if __name__ == "__main__":
    main()
