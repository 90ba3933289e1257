import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import toy_encoders
import transformers

from tokwb import TokwbError, lm
from tokwb.corpus.read_options import ReadOptions
from tokwb.lm.alignment import with_new_weights
from tokwb.lm.models import bert as bert_module, electra
from tokwb.lm.texts import TrainingText
from tokwb.lm.training import Run
from tokwb.runtime.progress import silent


def prepared(arch, corpus=None, size=toy_encoders.SIZE, **settings):
    text = TrainingText.of(corpus or toy_encoders.corpus(), ReadOptions())
    run = Run(tokenizer=toy_encoders.tokenizer(), text=text, arch=arch, size=size, **settings)
    objective, windows = run.prepare(silent)
    return objective, [window for step in range(len(windows)) for window in windows[step]]


def chained_words(path):
    """Each word is followed by one of two others, so only its neighbours tell it."""
    random = np.random.default_rng(0)
    words = ["the", "a", "cat", "dog", "bird", "fish", "saw", "ate"]
    path.write_text(" ".join(words[it % 8] for it in random.integers(1, 3, 8000).cumsum()))
    return path


def trained_on_chained_words(arch, folder, **size):
    size = replace(toy_encoders.SIZE, width=64, window_bytes=60, windows_per_step=16, **size)
    settings = {"model": toy_encoders.tokenizer(), "arch": arch, "size": size, "threads": 1}
    corpus = chained_words(folder / "chain.txt")
    steps = 300 if arch in ("bert", "electra") else 120
    return lm.train(corpus, folder / "net", train_bytes=steps * size.step_bytes, **settings)


@pytest.mark.parametrize("arch", ["gpt", "lstm", "bert", "electra", "elmo"])
def test_a_short_run_clearly_beats_frequencies_on_held_out_text(arch, tmp_path):
    training = trained_on_chained_words(arch, tmp_path)
    assert training.heldout_loss < (0.9 if arch == "electra" else 0.6) * training.frequency_loss
    if arch != "electra":
        assert training.frequency_loss == pytest.approx(np.log(8), abs=0.05)


def test_the_start_is_what_lets_bert_learn_the_order_of_words(tmp_path, monkeypatch):
    monkeypatch.setattr(bert_module, "start_with_neighbours", lambda *_: None)
    training = trained_on_chained_words("bert", tmp_path)
    assert training.heldout_loss > 0.9 * training.frequency_loss


@pytest.mark.parametrize("arch", ["gpt", "lstm", "bert", "electra", "elmo"])
def test_a_network_that_has_not_learned_does_not_beat_frequencies(arch):
    objective, windows = prepared(arch)
    with torch.no_grad():
        nats, frequency_nats, _ = objective.eval().evaluate(windows[:100])
    assert nats > 0.97 * frequency_nats


@pytest.mark.parametrize("arch", ["bert", "electra"])
def test_the_untrained_control_has_the_start_of_pretraining(arch):
    trained = transformers.AutoModel.from_pretrained(
        toy_encoders.network(arch), attn_implementation="eager"
    )
    ids = torch.tensor([toy_encoders.tokenizer().encode(" ".join(["the cat saw a bird"] * 3))])
    (attention,) = with_new_weights(trained, 0).eval()(ids, output_attentions=True).attentions
    offsets = attention[0, :, 1:-1].argmax(-1) - torch.arange(1, 14)
    assert offsets.tolist() == [[1] * 13, [-1] * 13]
    del trained.config.tokwb_arch  # as in a published network
    (attention,) = with_new_weights(trained, 0).eval()(ids, output_attentions=True).attentions
    assert attention.max() < 0.1


def test_in_transformers_bert_predicts_as_well_as_the_text_allows(tmp_path):
    training = trained_on_chained_words("bert", tmp_path, sampled_classes=None)
    model = transformers.AutoModelForMaskedLM.from_pretrained(training.output)
    tokenizer = transformers.AutoTokenizer.from_pretrained(training.output)
    words = (tmp_path / "chain.txt").read_text().split()
    texts = [" ".join(words[at : at + 14]) for at in range(0, 2800, 14)]
    ids = tokenizer(texts, return_tensors="pt").input_ids
    is_masked = (torch.arange(16) % 7 == 3).expand_as(ids)
    shown = ids.masked_fill(is_masked, tokenizer.mask_token_id)
    loss = model(shown, labels=ids.masked_fill(~is_masked, -100)).loss.item()
    # Both neighbours leave a choice of two words half the time. Held-out tokens may lack one.
    assert loss == pytest.approx(np.log(2) / 2, abs=0.15)
    assert loss < training.heldout_loss


@pytest.mark.parametrize("arch", ["bert", "electra"])
def test_folders_load_whole_in_transformers(arch):
    folder = toy_encoders.network(arch)
    model, report = transformers.AutoModelForPreTraining.from_pretrained(
        folder, output_loading_info=True
    )
    assert not report["missing_keys"] and not report["unexpected_keys"]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer(["the [MASK] saw", "a"], ["a cat", "cat"], padding=True, return_tensors="pt")
    own, cls, sep = toy_encoders.tokenizer().encode, tokenizer.cls_token_id, tokenizer.sep_token_id
    first = [cls, *own("the"), tokenizer.mask_token_id, *own("saw"), sep]
    assert inputs.input_ids[0].tolist() == [*first, *own("a cat"), sep]
    assert inputs.token_type_ids[0].tolist() == [0] * 5 + [1] * 3
    assert model(**inputs)[0].shape[:2] == (2, 8)
    assert len(tokenizer) == model.config.vocab_size == toy_encoders.tokenizer().vocab_size + 4


def test_bert_predicts_thirty_percent_and_masks_most_of_those():
    bert, windows = prepared("bert")
    random = np.random.default_rng(0)
    pairs = bert.pairs(windows * 3, random, swap=True)
    is_text = pairs.ids < toy_encoders.tokenizer().vocab_size
    assert is_text.flat[pairs.chosen].all()
    assert len(pairs.chosen) / is_text.sum() == pytest.approx(0.3, abs=0.01)
    assert pairs.is_swapped.mean() == pytest.approx(0.5, abs=0.01)
    shown = bert.corrupted(pairs.ids, pairs.chosen, random)
    assert np.array_equal(np.delete(shown, pairs.chosen), np.delete(pairs.ids, pairs.chosen))
    assert (shown.take(pairs.chosen) == bert.roles["mask"]).mean() == pytest.approx(0.9, abs=0.03)
    assert (shown == pairs.ids).take(pairs.chosen).mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("whole_words", [True, False])
def test_whole_words_are_chosen_together(whole_words):
    bert, windows = prepared("bert", whole_words=whole_words)
    pairs = bert.pairs(windows, np.random.default_rng(0), swap=False)
    dog, s = toy_encoders.tokenizer().encode("dogs")
    ids = pairs.ids.ravel()
    starts = np.flatnonzero((ids[:-1] == dog) & (ids[1:] == s))
    assert np.isin(starts, pairs.chosen).any()
    assert (np.isin(starts, pairs.chosen) == np.isin(starts + 1, pairs.chosen)).all() == whole_words


def test_whole_words_need_masks():
    with pytest.raises(TokwbError, match="`whole_words=True`"):
        prepared("elmo", whole_words=True)


def test_the_training_mask_hides_padding_as_the_usual_one_does():
    bert, windows = prepared("bert")
    pairs = bert.pairs([windows[0], windows[1][:5]], np.random.default_rng(0), swap=False)
    ids, types = torch.from_numpy(pairs.ids), torch.from_numpy(pairs.types)
    ours = bert.states(bert.model.bert, ids, pairs).pooler_output
    theirs = bert.model.bert(ids, (ids != bert.roles["pad"]).long(), types).pooler_output
    assert torch.allclose(ours, theirs, atol=1e-6)


def test_electra_has_a_small_generator_that_shares_embeddings_and_samples():
    objective, _ = prepared("electra")
    generator, discriminator = objective.generator, objective.model
    assert 2 * generator.config.intermediate_size == discriminator.config.intermediate_size
    assert generator.get_output_embeddings().weight is discriminator.get_input_embeddings().weight
    drawn = electra.sample(torch.tensor([0.2, 0.0, 0.8]).log().expand(5000, 3))
    assert (drawn.bincount() / 5000).tolist() == pytest.approx([0.2, 0, 0.8], abs=0.02)


def test_neither_direction_of_elmo_sees_the_token_that_it_predicts():
    elmo, _ = prepared("elmo")
    before, after = (
        elmo.hidden_states([np.array([260, 261, middle, 263, 264]), np.arange(260, 268)])
        for middle in (262, 270)
    )
    has_changed = (before != after).any(dim=1).tolist()
    # Forward states are of tokens 0 to 3, and backward ones of tokens 1 to 4.
    assert has_changed == [False, False, True, True, *[False] * 7, True, True, *[False] * 9]


def test_fill_gives_what_the_pipeline_of_transformers_does(run):
    folder, text = toy_encoders.network(), "the [MASK] saw a cat"
    (ours,) = json.loads(run("lm", "fill", folder, text, "--json").stdout)["masks"]
    theirs = transformers.pipeline("fill-mask", folder)(text)
    assert [guess["id"] for guess in ours] == [guess["token"] for guess in theirs]
    assert ours[0]["probability"] == pytest.approx(theirs[0]["score"], abs=1e-5)
    assert "Mask 2" in run("lm", "fill", folder, "[MASK] [MASK]").stdout


@pytest.mark.parametrize(
    ("arch", "text", "message"),
    [
        ("bert", "the cat", r"no \[MASK\]"),
        ("bert", "a [MASK] " * 99, "over the window"),
        ("electra", "a [MASK]", "choose a network that was trained for this"),
        ("elmo", "a [MASK]", "cannot run as"),
    ],
)
def test_fill_says_why_it_cannot(arch, text, message):
    with pytest.raises(TokwbError, match=message):
        lm.fill(toy_encoders.network(arch), text)
