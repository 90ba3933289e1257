import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toy_encoders
import toy_models

import tokwb
from tokwb import lm
from tokwb.lm import texts
from tokwb.lm.models.sizes import SIZES
from tokwb.lm.tasks import finetuning
from tokwb.lm.tasks.finetuning import TaskScorer

pytestmark = pytest.mark.filterwarnings("ignore:the vocabularies differ")


@pytest.fixture
def command(run, monkeypatch):
    monkeypatch.setitem(SIZES, "tiny", toy_encoders.SIZE)
    Path("t.conllu").write_text(toy_encoders.treebank(40))
    toy_encoders.tokenizer().save("words.tokwb.json")
    toy_models.longest().save("letters.tokwb.json")
    models = [
        "-m",
        "words.tokwb.json",
        "-m",
        "letters.tokwb.json",
        "--train",
        toy_encoders.corpus(),
    ]
    return ["lm", "rank", *models, "--train-bytes", "13kB", "--threads", 1, "t.conllu"]


def test_a_run_is_train_then_finetune_and_is_kept(run, command, monkeypatch):
    monkeypatch.setattr(texts.Batches, "_held_out", lambda *_: np.arange(0))  # as in a ranking
    score = TaskScorer.score
    monkeypatch.setattr(
        TaskScorer, "score", lambda scorer, *rest: score(pickle.loads(pickle.dumps(scorer)), *rest)
    )
    task = ["--task", "tag", "--task-train", "t.conllu", "--seeds", 2, "--whole-words"]
    printed = run(*command, *task)
    assert "Training 4 of 4" in printed.stderr
    assert "There is no winner" in printed.stdout  # the toy task needs no pretraining
    monkeypatch.delattr(TaskScorer, "score")
    run(*command, *task, "--html", "rank.html")
    assert "Accuracy" in Path("rank.html").read_text()

    shared = {"train_bytes": "13kB", "whole_words": True, "arch": "bert", "threads": 1}
    models, corpus = ["words.tokwb.json", "letters.tokwb.json"], toy_encoders.corpus()
    ranking = lm.rank_on_task(
        "t.conllu",
        task="tag",
        task_train="t.conllu",
        train=corpus,
        models=models,
        seeds=2,
        **shared,
    )
    words, letters = ranking.results
    assert words.metrics["accuracy"].p_value is None
    lm.train(corpus, "net", model=models[1], seed=1, **shared)
    alone = lm.finetune("net", task="tag", train="t.conllu", test="t.conllu", seed=1, threads=1)
    assert letters.runs[1] == alone.metrics["accuracy"].value


def test_a_winner_needs_a_real_gap_and_networks_that_beat_their_control(command, monkeypatch):
    """Fine-tuning is replaced here by the share of sentences that each network tags rightly."""
    sentences = toy_encoders.sentences(200)
    Path("tags.conll").write_text(
        "".join("".join(f"{w} A\n" for w in s) + "\nx B\n\n" for s in sentences)
    )
    toy_encoders.tokenizer().save("copy.tokwb.json")
    right, plans = {"words": 0.9, "letters": 0.7, "control": 0.5}, []

    def tagged(data, share):
        spread = np.arange(len(data.test)) // 2 % 10 < 10 * share
        return [
            it.label if ok else ["?"] * len(it.label)
            for it, ok in zip(data.test, spread, strict=True)
        ]

    def fine_tune(tuner, network, seed, device, progress, untrained=False):
        name = (
            "letters"
            if tokwb.load(network).vocab_size < toy_encoders.tokenizer().vocab_size
            else "words"
        )
        predictions = tagged(tuner.data, right["control" if untrained else name])
        return finetuning.FineTuned(None, None, predictions, {"examples": 400}, 1)

    def rank(*models, seeds=2):
        settings = {"train": toy_encoders.corpus(), "train_bytes": "13kB", "threads": 1}
        settings |= {"models": [f"{it}.tokwb.json" for it in models], "announce": plans.append}
        tags = {"task": "tag", "task_train": "tags.conll", "seeds": seeds}
        return lm.rank_on_task("tags.conll", **tags, **settings)

    monkeypatch.setattr(finetuning.FineTuner, "run", fine_tune)
    ranking = rank("letters", "words")
    words = ranking.results[1]
    [verdict] = ranking.verdicts
    assert (words.metrics["accuracy"].value, words.control.value) == pytest.approx((0.9, 0.5))
    assert (verdict.best, verdict.p_value) == ("words", words.metrics["accuracy"].p_value)
    assert verdict.p_value < 0.05 and not ranking.unlearned
    assert rank("words", "copy").verdicts[0].p_value == 1

    right["control"] = 0.7
    monkeypatch.setattr(finetuning, "RECIPE", replace(finetuning.RECIPE, weight_decay=0.1))
    ranking = rank("letters", "words", seeds=1)
    assert (ranking.verdicts, ranking.unlearned) == ((), ("letters",))
    assert [plan[:10] for plan in plans] == ["Training 4", "All 4 runs", "Training 2"]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--arch", "bert"], 1, "does not compare across tokenizers"),
        (["--task", "tag"], 2, "--task-train"),
        (["--label", "xpos"], 2, "--label needs --task"),
        (["--task", "tag", "--task-train", "t.conllu", "--arch", "gpt"], 1, "ranks encoders"),
    ],
)
def test_masked_losses_are_never_ranked(run, command, options, code, message):
    assert message in run(*command, *options, code=code).stderr
