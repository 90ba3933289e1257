import json
import random
from dataclasses import fields, replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import toy_encoders
import toy_models
import transformers
from toy_encoders import network, sentences

from tokwb import TokwbError, TokwbWarning, lm
from tokwb.lm.tasks import finetuning
from tokwb.lm.tasks.files import Columns, Example
from tokwb.lm.tasks.labels import TaskData
from tokwb.lm.tasks.recipe import IGNORED, FineTuningRecipe
from tokwb.lm.tasks.table import TASKS, Coding

RECIPE = {"epochs": 6, "batch_size": 16, "learning_rate": 0.005, "threads": 1}


def record(task, words):
    text = " ".join(words)
    if task == "tag":
        return {"tokens": words, "tags": ["B-thing", "I-thing", "O", "B-thing", "I-thing"]}
    if task == "span":
        answers = {"answer_start": [text.index(words[2])], "text": [words[2]]}
        return {"question": "the cat", "context": text, "answers": answers}
    return {"text": text, "label": words[2] if task == "classify" else float(words[2] == "saw")}


def files(task, folder):
    for seed, (name, count) in enumerate({"train": 96, "test": 20}.items()):
        lines = [json.dumps(record(task, words)) for words in sentences(count, seed)]
        (folder / f"{name}.jsonl").write_text("\n".join(lines))
    return {"task": task, "train": folder / "train.jsonl", "test": folder / "test.jsonl"}


@pytest.mark.parametrize(
    ("arch", "task"), [*((a, t) for a in ("bert", "elmo") for t in TASKS), ("electra", "tag")]
)
def test_a_task_is_learned_and_the_saved_network_scores_the_same(arch, task, tmp_path):
    given = files(task, tmp_path)
    tuned = lm.finetune(network(arch), output=tmp_path / "tuned", **given, **RECIPE)
    assert next(iter(tuned.metrics.values())).value > 0.8
    assert tuned.steps == 36
    again = lm.finetune(tmp_path / "tuned", task=task, test=given["test"], threads=1)
    assert again.metrics == tuned.metrics


def test_the_default_recipe_carries_what_pretraining_learned_to_words_without_labels(tmp_path):
    """Only the pretraining text, where a line has nouns of one kind, shows the test's kinds."""
    nouns = {
        kind: [kind + letter for letter in "abcdefgh"] for kind in ("cat", "dog", "hen", "pig")
    }
    draw, corpus, folder = random.Random(0), tmp_path / "corpus.txt", tmp_path / "net"
    lines = [draw.choices(nouns[kind], k=13) for kind in draw.choices(list(nouns), k=600)]
    corpus.write_text("\n".join(map(" ".join, lines)))
    model = toy_models.longest(*(f" {noun}" for kind in nouns for noun in nouns[kind]))
    lm.train(corpus, folder, model=model, arch="elmo", size=toy_encoders.SIZE, threads=1)
    for name, part, times in (("train", slice(4), 48), ("test", slice(4, None), 1)):
        rows = [f"{kind} {noun}\n" for kind in nouns for noun in nouns[kind][part]]
        (tmp_path / name).write_text("".join(rows * times))
    given = {"train": tmp_path / "train", "test": tmp_path / "test", "threads": 1}
    pretrained, untrained = (
        lm.finetune(folder, task="classify", untrained=it, **given).metrics["accuracy"].value
        for it in (False, True)
    )
    assert pretrained > 0.9 and untrained < 0.6


@pytest.mark.parametrize(("width", "rate"), [(768, 5e-5), (192, 4e-4), (32, 1e-3)])
def test_the_default_rate_is_berts_and_higher_for_narrower_networks(width, rate):
    assert FineTuningRecipe().peak_rate(width) == pytest.approx(rate)


@pytest.mark.parametrize(
    ("model_type", "width", "rate"), [("albert", 768, 5e-5), ("electra", 192, 4e-4)]
)
def test_narrow_embeddings_do_not_raise_the_rate(model_type, width, rate):
    config = transformers.AutoConfig.for_model(model_type, hidden_size=width, embedding_size=128)
    recipe = FineTuningRecipe().for_network(SimpleNamespace(config=config), "tag")
    assert recipe == FineTuningRecipe(learning_rate=pytest.approx(rate))


def test_every_hyperparameter_counts_in_a_kept_runs_signature(tmp_path, monkeypatch):
    data = TaskData(*files("classify", tmp_path).values(), Columns())
    usual = FineTuningRecipe()
    changed = [
        replace(usual, **{it.name: 2 * getattr(usual, it.name) or 1}) for it in fields(usual)
    ]
    signatures = set()
    for recipe in (usual, *changed):
        monkeypatch.setattr(finetuning, "RECIPE", recipe)
        signatures.add(repr(finetuning.TaskScorer(finetuning.FineTuner(data)).settings))
    assert len(signatures) == 1 + len(changed) > 10


def test_labels_by_name_and_unseen(tmp_path, run):
    lm.finetune(network(), output="tuned", **files("classify", tmp_path), **RECIPE)
    assert (
        transformers.pipeline("text-classification", "tuned")("a bird ate a fish")[0]["label"]
        == "ate"
    )

    def score(*labels):
        texts = ["a bird ate a fish", "a bird saw a fish", "a fish saw a bird " * 30]
        Path("t.txt").write_text("".join(f"{a} {b}\n" for a, b in zip(labels, texts, strict=False)))
        return lm.finetune("tuned", task="classify", test="t.txt")

    assert score("ATE", "Saw").metrics["accuracy"].value == 1
    assert "100.0" in run("lm", "finetune", "tuned", "--task", "classify", "--test", "t.txt").stdout
    with pytest.warns(TokwbWarning, match="not trained on|cut short"):
        unseen = score("ate", "saw", "heard")
    assert unseen.metrics["accuracy"].value == 2 / 3
    assert (unseen.counts["unseen_labels"], unseen.counts["truncated"]) == (1, 1)
    with pytest.raises(TokwbError, match="knows the labels ate, saw"):
        score("good", "bad")
    with pytest.raises(TokwbError, match="knows the labels ate, saw, but the test file has 0, 1"):
        score(0, 1)
    with pytest.raises(TokwbError, match="for another task"):
        lm.finetune("tuned", task="regress", test=files("regress", tmp_path)["test"])
    with pytest.raises(TokwbError, match="for another task"):
        lm.finetune("tuned", task="tag", test=files("tag", tmp_path)["test"])
    assert lm.finetune("tuned", **files("regress", tmp_path), epochs=1).steps == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train": None}, "give `train=`"),
        ({"train": None, "epochs": 2}, "`epochs=` needs `train=`"),
        ({"train": None, "output": "o"}, "`output=` needs `train=`"),
        ({"window": 5000}, "`window=` must be"),
        ({"learning_rate": 0}, "`learning_rate=` must be"),
    ],
)
def test_options_that_cannot_apply_are_refused(settings, message, tmp_path):
    with pytest.raises(TokwbError, match=message):
        lm.finetune(network(), **files("classify", tmp_path) | settings)


def test_a_seed_repeats_and_untrained_weights_differ(tmp_path):
    given = files("regress", tmp_path) | {"epochs": 1, "threads": 1}
    first, second, new = (
        lm.finetune(network(), **given, untrained=u) for u in (False, False, True)
    )
    assert first.metrics == second.metrics != new.metrics


def test_every_tag_survives_a_long_sentence_and_a_dropped_word():
    labels = [str(number) for number in range(12)]
    coding = Coding(toy_encoders.wordpiece(), 7, labels)
    examples = [Example(("unfun", "\u200b", "day", "unfun") * 3, labels)]
    windows = list(TASKS["tag"].windows(examples, coding))
    targets = [torch.tensor(window.targets["labels"]) for window in windows]
    assert [tag for tag in torch.cat(targets) if tag != IGNORED] == [0, 2, 3, 4, 6, 7, 8, 10, 11]
    outputs = [(w.pieces, torch.eye(12)[t.clamp(0)]) for w, t in zip(windows, targets, strict=True)]
    (found,) = TASKS["tag"].predict(examples, [outputs], coding)
    assert found == ["" if number % 4 == 1 else str(number) for number in range(12)]
    assert (coding.counts["dropped_words"], coding.counts["split"]) == (3, 1)


@pytest.mark.parametrize("question", ["the cat", "the cat " * 20])
@pytest.mark.parametrize("stated_start", [160, 3])
def test_an_answer_is_found_deep_in_a_long_passage(question, stated_start):
    passage = "the cat " * 20 + "ate the dogs " + "a bird " * 20
    examples = [
        Example((question, passage), [(stated_start, "ate the dogs")]),
        Example((question, passage), []),
        Example((question, "a bird"), [(0, "a fish")]),
    ]
    coding = Coding(tokenizer=toy_encoders.auto_tokenizer(), window=24, labels=[])
    outputs = [[], [], []]
    for window in TASKS["span"].windows(examples, coding):
        assert len(window.pieces) <= 24
        assert bool(window.targets) == (window.example < 2)
        logits = torch.zeros(len(window.pieces), 2)
        for column, position in enumerate(window.targets.values()):
            logits[position, column] = 1
        outputs[window.example].append((window.pieces, logits))
    assert TASKS["span"].predict(examples, outputs, coding) == ["ate the dogs", "", ""]
    assert coding.counts["answers_not_in_passage"] == 1
    assert bool(coding.counts["truncated"]) == (len(question) > 24)
