"""Pretrain tiny BERT, ELECTRA and ELMo networks at equal compute, and fine-tune them.

    python tests/benchmarks/encoder_grid.py DATA WORK [ARCH...]

DATA holds enwiki-train.txt, en_ewt-ud-{train,dev}.conllu and stsa.binary.{train,dev}. Networks and
scores are kept in WORK, and a second call does only what is missing. A call uses one core, so start
one for each core, with other architectures.
"""

import argparse
import json
import statistics
import time
from dataclasses import asdict
from pathlib import Path

import tokwb
from tokwb import lm
from tokwb.corpus.read_options import ReadOptions
from tokwb.lm.models.sizes import SIZES
from tokwb.lm.texts import TrainingText
from tokwb.lm.training import Run
from tokwb.runtime.progress import silent

MEGABYTES = {"bert": (20, 5, 1), "electra": (20, 5, 1), "elmo": (20,)}
"""Of BERT's text. The others read as much as costs the same FLOPs."""
SEEDS = (0, 1, 2)
TAGGED_SENTENCES = 2000
"""Few labels are where pretraining has most to give."""


class Grid:
    def __init__(self, data, work):
        work.mkdir(exist_ok=True)
        self.work, self.corpus = work, data / "enwiki-train.txt"
        self.tokenizer = tokwb.train(self.corpus, algo="bpe", vocab=8000, lowercase=True)
        sentences = (data / "en_ewt-ud-train.conllu").read_text("utf-8").strip().split("\n\n")
        part = sentences[:: len(sentences) // TAGGED_SENTENCES][:TAGGED_SENTENCES]
        if not (tagged := work / "part.conllu").exists():
            tagged.write_text("\n\n".join([*part, ""]), "utf-8")
        self.tasks = {
            "tag": {"train": tagged, "test": data / "en_ewt-ud-dev.conllu"},
            "classify": {"train": data / "stsa.binary.train", "test": data / "stsa.binary.dev"},
        }

    def kept(self, name, compute):
        if not (path := self.work / f"{name}.json").exists():
            start = time.process_time()
            path.write_text(json.dumps(compute() | {"seconds": time.process_time() - start}))
        return json.loads(path.read_text())

    def flops_per_byte(self, arch):
        text, size = TrainingText.of(self.corpus, ReadOptions()), SIZES["tiny"]
        run = Run(tokenizer=self.tokenizer, text=text, arch=arch, size=size, train_bytes=10**6)
        objective, windows = run.prepare(silent)
        return objective.flops_per_token(windows.context) * windows.tokens / windows.bytes

    def pretrain(self, arch, megabytes):
        amount = round(megabytes * 1e6 * self.flops_per_byte("bert") / self.flops_per_byte(arch))
        settings = {"model": self.tokenizer, "arch": arch, "train_bytes": amount, "threads": 1}
        return asdict(lm.train(self.corpus, self.work / f"{arch}-{megabytes}", **settings))

    def accuracy(self, network, task, untrained=False):
        def finetune(seed):
            settings = {"untrained": untrained, "seed": seed, "threads": 1} | self.tasks[task]
            score = lm.finetune(self.work / network, task=task, **settings)
            return {"accuracy": 100 * score.metrics["accuracy"].value}

        name = f"{network}-{task}{'-untrained' * untrained}"
        runs = [self.kept(f"{name}-{it}", lambda it=it: finetune(it))["accuracy"] for it in SEEDS]
        return f"{statistics.mean(runs):.1f} ± {statistics.stdev(runs):.1f}"

    def row(self, arch, megabytes):
        network = f"{arch}-{megabytes}"
        done = self.kept(network, lambda: self.pretrain(arch, megabytes))
        cells = [arch, f"{done['bytes'] / 1e6:.1f}", f"{done['flops']:.1e}"]
        cells += [f"{done['seconds']:.0f}", f"{done['heldout_loss']:.2f}"]
        cells += [f"{done['frequency_loss']:.2f}", self.accuracy(network, "tag")]
        if megabytes == max(MEGABYTES[arch]):
            cells += [self.accuracy(network, "tag", untrained=True)]
            cells += [self.accuracy(network, "classify", it) for it in (False, True)]
        return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("architectures", nargs="*", default=list(MEGABYTES))
    arguments = parser.parse_args()
    grid = Grid(arguments.data, arguments.work)
    print("| Model | MB | FLOPs | Seconds | Loss | Frequencies ", end="")
    print("| Tagging | Control | Sentiment | Control |")
    for arch in arguments.architectures:
        for megabytes in MEGABYTES[arch]:
            print(grid.row(arch, megabytes), flush=True)


if __name__ == "__main__":
    main()
