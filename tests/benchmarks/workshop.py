"""The jobs that rows are made of: trainers, exports, and encoding loops."""

import sys
from pathlib import Path

from jobs import THREADS, job

HERE = Path(__file__).resolve().parent
PYTHON = sys.executable
TOKWB = (PYTHON, "-m", "tokwb")
TOKENIZERS_1 = "tokenizers 1.0"
REFERENCE = "tokenizers 0.x"

TRAIN_FLAGS = {
    "unigram": ("--algo", "unigram"),
    "bpe": ("--algo", "bpe"),
    "byte-level": ("--algo", "bpe", "--byte-level", "--pattern", "gpt2"),
    "wordpiece": ("--algo", "wordpiece"),
    "compression": ("--algo", "unigram", "--objective", "compression"),
    "morphology": ("--algo", "unigram", "--objective", "morphology"),
    "balanced": ("--algo", "unigram", "--objective", "balanced"),
    "unigram-superwords": ("--algo", "unigram", "--superwords", 5000),
    "bpe-superwords": ("--algo", "bpe", "--superwords", 5000),
}

_HEAD = """
import sys
with open(sys.argv[1], "rb") as source, open(sys.argv[3], "wb") as head:
    head.write(source.read(int(sys.argv[2])) + source.readline())
"""


def start_up(name, code, *arguments, needs=()):
    return job(name, PYTHON, "-c", code, *arguments, needs=needs, repeats=7)


def ours(*arguments, **details):
    return job("tokwb", *TOKWB, *arguments, "--threads", THREADS, "--quiet", **details)


class Workshop:
    def __init__(self, work, vocab, tokenizers1_python):
        self.work, self.vocab = work, vocab
        self._tokenizers1_python = tokenizers1_python

    def train(self, kind, corpus, vocab=None, needs=()):
        vocab = vocab or self.vocab
        model = self.work / f"{corpus.stem}.{kind}-{vocab}.tokwb.json"
        flags = (*TRAIN_FLAGS[kind], "--vocab", vocab, "-o", model)
        return ours("train", corpus, *flags, makes=model, needs=needs)

    def peer_train(self, peer, kind, corpus, *, slow=True):
        suffix = ".model" if peer == "sentencepiece" else ".json"
        # The size is in the name, so that a kept model is not taken for that of another text.
        name = f"{corpus.stem}-{corpus.stat().st_size}.{peer}-{kind}-{self.vocab}{suffix}"
        model, script = self.work / name, HERE / "peer_training.py"
        arguments = (f"{peer}-{kind}", corpus, self.vocab, THREADS, model)
        return job(peer, PYTHON, script, *arguments, makes=model, keep=True, slow=slow)

    def export(self, trained, suffix):
        """`trained` is the job that makes a model, or the name of a bundled one."""
        model, needs = (trained, ()) if isinstance(trained, str) else (trained.makes, (trained,))
        path = self.work / (Path(model).name.removesuffix(".tokwb.json") + suffix)
        return ours("convert", "-m", model, "-o", path, makes=path, needs=needs)

    def loop(self, name, made, loop, text, among=()):
        """The library that `name` starts with, running the model that the job `made` makes.

        The jobs for all the texts `among` are one process, which loads the model once.
        """
        python = self._tokenizers1_python if name == TOKENIZERS_1 else PYTHON
        if python is None:
            return job(name, PYTHON, "-c", "raise SystemExit('needs --tokenizers1-python')")
        subject = (made.makes, loop, str(THREADS), *(among or [text]))
        command = (python, HERE / "encoding_loops.py", name.split()[0], *subject)
        return job(name, *command, needs=(made,), reports=True, text=text.name, subject=subject)

    def peer_loop(self, name, trained, loop, text):
        """A peer running its export of our model."""
        suffix = {"sentencepiece": ".model", "tiktoken": ".tiktoken"}.get(name, ".json")
        return self.loop(name, self.export(trained, suffix), loop, text)

    def head(self, text, megabytes):
        path = self.work / f"{text.stem}-{megabytes}mb.txt"
        return job("head", PYTHON, "-c", _HEAD, text, megabytes * 10**6, path, makes=path)
