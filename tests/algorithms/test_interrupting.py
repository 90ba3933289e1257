"""Ctrl-C in the search for seeds, where in DNA one task holds a quarter of the corpus."""

import random
import threading

import pytest

import tokwb
from tokwb.algorithms.unigram import _seeds
from tokwb.runtime.threads import checkpoint, run_all


def test_a_long_search_stops_part_way(monkeypatch):
    rng, checks = random.Random(0), []

    def interrupted_at_the_second():
        checks.append(None)
        if len(checks) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(_seeds, "checkpoint", interrupted_at_the_second)
    dna = ["".join(rng.choices("AC", k=1000)) for _ in range(300)]
    with pytest.raises(KeyboardInterrupt):
        tokwb.train_from_texts(dna, vocab=500, threads=1)


def test_the_other_threads_stop_at_their_next_checkpoint():
    has_started, ends = threading.Event(), []

    def endless(_):
        has_started.set()
        try:
            for _ in range(60_000):
                checkpoint()
                threading.Event().wait(0.001)
        except KeyboardInterrupt:
            ends.append("stopped")

    def tasks():
        yield 1
        has_started.wait()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_all(endless, tasks(), 2)
    assert ends == ["stopped"]
