"""`adapt` with text, on small networks that know English and are taught made-up words."""

import json
import random

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from toy_networks import PROSE, toy_tokenizer

import tokwb
from tokwb import TokwbError, TokwbWarning
from tokwb.corpus.budget import sample_text
from tokwb.corpus.read_options import ReadOptions
from tokwb.lm import adapt, fill, loop, score
from tokwb.lm.adapting import embeddings, learning
from tokwb.lm.adapting.examples import Bigrams, draw, hold_out, passages

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
OLD, NEW = 400, 425
WORDS = ["kuzo", "wyxa", "qapi", "zujy", "vokk", "jixu", "pyqo", "xewa"]


def foreign_lines(count, seed):
    """Each word is mostly followed by the next one of `WORDS`."""
    rng = random.Random(seed)
    for _ in range(count):
        steps = [rng.choice([1, 1, 1, rng.randrange(8)]) for _ in range(9)]
        first = rng.randrange(8)
        yield " ".join(WORDS[(first + sum(steps[:n])) % 8] for n in range(10))


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "foreign.txt"
    path.write_text("\n".join(foreign_lines(400, 0)))
    return path


def old_tokenizer():
    return toy_tokenizer(vocab=OLD, byte_level=True, bos="<s>", eos="</s>", pad="<pad>")


@pytest.fixture(scope="module")
def grown(foreign):
    return tokwb.resize(old_tokenizer(), foreign, vocab=NEW).tokenizer


@pytest.fixture(autouse=True)
def few_anchors(monkeypatch):
    monkeypatch.setattr(learning, "_ANCHOR_TOKENS", 12)


def saved(folder, model_class, steps=0, dtype=torch.float32, shard="1GB", old=None, **settings):
    """A network that has been trained on English for so many steps."""
    (old := old or old_tokenizer()).save(f"{folder}/")
    ids = {f"{role}_token_id": getattr(old, f"{role}_id") for role in ("bos", "eos", "pad")}
    torch.manual_seed(0)
    config = model_class.config_class(
        vocab_size=OLD, intermediate_size=32, **SHAPE | ids | settings
    )
    model = model_class(config)
    text = torch.tensor(old.encode(PROSE.read_text("utf-8")))
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(steps):
        batch = text[torch.randint(len(text) - 24, (8, 1)) + torch.arange(24)]
        batch[:, 0] = old.bos_id
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return folder


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return saved(folder, transformers.LlamaForCausalLM, 40, tie_word_embeddings=True)


def weights(folder):
    return {k: v for file in folder.glob("model*.safetensors") for k, v in load_file(file).items()}


def bits(network, text):
    return score(network, text).bits_per_byte.value


def heldout_file(text, folder):
    _, heldout = hold_out(sample_text(text, ReadOptions(), 10**6))
    (path := folder / "heldout.txt").write_text("\n".join(heldout))
    return path


def test_learned_rows_beat_the_mean_and_the_original_and_spare_english(
    tmp_path, llama, grown, foreign
):
    done = adapt(llama, tmp_path / "new", foreign, model=grown, train_bytes="30kB")
    adapt(llama, tmp_path / "mean", model=grown)
    (unseen := tmp_path / "unseen.txt").write_text("\n".join(foreign_lines(30, 1)))
    assert bits(tmp_path / "new", unseen) < 0.6 * bits(tmp_path / "mean", unseen)
    assert bits(tmp_path / "mean", unseen) < bits(llama, unseen)
    assert bits(tmp_path / "new", PROSE) < 1.05 * bits(llama, PROSE)
    assert done.parameters == done.parameters_before + (2 * NEW - OLD) * 32
    assert done.train_bytes == 30_000 and not list((tmp_path / "new").glob("checkpoint*"))


@pytest.mark.parametrize(
    ("model_class", "settings"),
    [
        (transformers.LlamaForCausalLM, {"tie_word_embeddings": True, "shard": "30KB"}),
        (transformers.PhiForCausalLM, {"dtype": torch.bfloat16}),  # untied, with an output bias
        (transformers.GPTNeoXForCausalLM, {}),
        (transformers.GemmaForCausalLM, {"num_key_value_heads": 2, "head_dim": 4}),
    ],
)
def test_old_weights_keep_their_bits_and_the_report_is_of_the_files(
    tmp_path, grown, foreign, model_class, settings
):
    source = saved(tmp_path / "old", model_class, **settings)
    done = adapt(source, tmp_path / "new", foreign, model=grown, train_bytes=4000)
    new = weights(tmp_path / "new")
    assert all(torch.equal(new[key][: len(old)], old) for key, old in weights(source).items())
    _, report = model_class.from_pretrained(tmp_path / "new", output_loading_info=True)
    assert not any(report.values())
    for said, folder in ((done.before, source), (done.after, tmp_path / "new")):
        measured = score(folder, heldout_file(foreign, tmp_path))
        assert said.tokens == measured.tokens
        assert said.bits_per_byte == pytest.approx(measured.bits_per_byte.value, rel=2e-3)


def test_a_wholly_new_tokenizer_is_learned(tmp_path, llama, foreign):
    new = tokwb.train([PROSE, foreign], algo="unigram", vocab=380, eos="<end>")
    done = adapt(llama, tmp_path / "new", foreign, model=new, train_bytes=8000)
    measured = bits(tmp_path / "new", heldout_file(foreign, tmp_path))
    assert done.dropped and done.after.bits_per_byte == pytest.approx(measured, rel=1e-3)
    assert measured < done.before.bits_per_byte


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_an_encoder_comes_closer_to_the_original(tmp_path, grown, foreign, pooling):
    source = saved(tmp_path / "old", transformers.RobertaModel, initializer_range=0.2)
    (source / "1_Pooling").mkdir()
    (source / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode": pooling}))
    done = adapt(source, tmp_path / "new", foreign, model=grown, train_bytes="30kB")
    lines = heldout_file(foreign, tmp_path).read_text().splitlines()

    def pooled(folder):
        model = transformers.AutoModel.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        states = [model(**tokenizer(line, return_tensors="pt"))[0][0] for line in lines]
        return torch.stack([it.mean(0) if pooling == "mean" else it[0] for it in states])

    cosine = torch.cosine_similarity(pooled(source), pooled(tmp_path / "new")).mean()
    assert done.after.cosine == pytest.approx(cosine.item(), abs=1e-5)
    assert 1 - done.after.cosine < 0.7 * (1 - done.before.cosine)
    assert done.parameters == done.parameters_before + (NEW - OLD) * 32


def test_a_tied_masked_word_head_ranks_old_pieces_as_before(tmp_path, foreign):
    old = toy_tokenizer(vocab=OLD, byte_level=True, pad="<pad>", special=("[MASK]",))
    source = saved(tmp_path / "old", transformers.BertForMaskedLM, old=old, initializer_range=0.2)
    transformers.AutoTokenizer.from_pretrained(source, mask_token="[MASK]").save_pretrained(source)
    new = tokwb.resize(source, foreign, vocab=NEW).tokenizer
    adapt(source, tmp_path / "new", foreign, model=new, train_bytes=4000)
    before, after = (
        {guess.id: guess.probability for guess in fill(folder, "the [MASK] of", top=top).masks[0]}
        for folder, top in ((source, OLD), (tmp_path / "new", NEW))
    )
    share = sum(after[id_] for id_ in before)
    assert {id_: after[id_] / share for id_ in before} == pytest.approx(before, rel=1e-3)
    assert share > 0.9


def test_only_the_shard_with_the_embeddings_is_written_twice(tmp_path, monkeypatch, grown, foreign):
    source, written = saved(tmp_path / "old", transformers.RobertaModel, shard="30KB"), []

    def save(tensors, path, metadata):
        written.append(path)
        save_file(tensors, path, metadata)

    monkeypatch.setattr(embeddings, "save_file", save)
    adapt(source, tmp_path / "new", foreign, model=grown, train_bytes=1000)
    assert len(written) - 1 == len(set(written)) > 1


@pytest.mark.parametrize("stage", ["Distilling", "Training"])
def test_a_run_that_is_cut_short_resumes_to_the_same_weights(
    tmp_path, monkeypatch, llama, grown, foreign, stage
):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL", 0)
    monkeypatch.setattr(loop, "LOG_INTERVAL", 2)
    settings, steps = {"model": grown, "train_bytes": 12_000}, []

    def interrupt(label, done, total):
        if label.startswith(stage) and done == 3:
            raise KeyboardInterrupt

    def note(label, done, total):
        steps.extend([done] * label.startswith(stage))

    with pytest.raises(KeyboardInterrupt):
        adapt(llama, tmp_path / "cut", foreign, progress=interrupt, **settings)
    stored = [load_file(path) for path in (tmp_path / "cut").iterdir()]
    assert stored and max(it.numel() for file in stored for it in file.values()) == (NEW - OLD) * 32
    with pytest.raises(TokwbError, match="other text or settings"):
        adapt(llama, tmp_path / "cut", foreign, seed=1, **settings)
    adapt(llama, tmp_path / "cut", foreign, progress=note, **settings)
    adapt(llama, tmp_path / "whole", foreign, **settings)
    assert steps[0] == 3
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"))


def test_a_worse_result_is_called_so(tmp_path):
    """A network that knows its text by heart has nothing to gain."""
    (text := tmp_path / "text.txt").write_text(PROSE.read_text("utf-8").replace(". ", ".\n"))
    source = saved(tmp_path / "old", transformers.LlamaForCausalLM, 120)
    new = tokwb.resize(old_tokenizer(), text, vocab=600).tokenizer
    with pytest.warns(TokwbWarning, match="worse than the original.*train_bytes=400"):
        done = adapt(source, tmp_path / "new", text, model=new, train_bytes=100)
    assert done.after.bits_per_byte > done.before.bits_per_byte


def test_the_command_reports_before_and_after(run, tmp_path, llama, grown, foreign):
    grown.save(f"{tmp_path}/grown/")
    command = ["lm", "adapt", llama, "-m", "grown/", foreign, "--train-bytes", "2kB", "-o"]
    record = json.loads(run(*command, "one", "--json").stdout)
    before, after = record["before"], record["after"]
    assert (
        f"tokens went from {before['tokens']:,} to {after['tokens']:,}, and bits per byte from "
        f"{before['bits_per_byte']:.3f} to {after['bits_per_byte']:.3f}"
    ) in " ".join(run(*command, "two").stderr.split())


def test_what_cannot_be_learned_is_refused_and_nothing_is_written(tmp_path, llama, grown, foreign):
    (short := tmp_path / "short.txt").write_text("kuzo wyxa\nqapi")
    capped = saved(tmp_path / "capped", transformers.GraniteForCausalLM, logits_scaling=8.0)
    t5 = saved(tmp_path / "t5", transformers.T5ForConditionalGeneration, d_ff=8, d_kv=4)
    for network, files, settings, cause in [
        (llama, (), {"train_bytes": "1MB"}, "give text to learn"),
        (llama, foreign, {"train_bytes": "1GB"}, "train_bytes.*160,000,000"),
        (llama, short, {}, "too little to learn from"),
        (llama, foreign, {"model": old_tokenizer()}, "none of the 0 pieces"),
        (capped, foreign, {}, "not just an output layer"),
        (t5, foreign, {}, "causal networks and text encoders"),
    ]:
        with pytest.raises(TokwbError, match=cause):
            adapt(network, tmp_path / "new", files, **{"model": grown} | settings)
        assert not (tmp_path / "new").exists()


def test_no_copy_of_a_held_out_document_is_trained_on(tmp_path):
    (text := tmp_path / "text.txt").write_text("\n".join([*foreign_lines(200, 0)] * 3))
    documents, heldout = hold_out(sample_text(text, ReadOptions(), 10**6))
    assert len(heldout) > 10 and len(documents) > 500 and not set(documents) & set(heldout)


def test_passages_are_cut_before_white_space_and_lose_nothing():
    assert passages("ab cd\nefghijk l", 5) == ["ab cd", "\nefgh", "ijk l"]


def test_passages_are_drawn_by_the_root_of_their_new_pieces_counts():
    rows = [np.array(ids) for ids in [[0, 1]] * 50 + [[0, 2]] + [[0, 3]] * 16]
    drawn = np.array(rows)[draw(rows, 2, 4000, np.random.RandomState(0)), 1]
    assert np.bincount(drawn) / 2000 == pytest.approx([0, 0, 0.2, 0.8], abs=0.03)


def test_bigrams_draw_successors_by_their_counts():
    bigrams = Bigrams([torch.tensor(ids).numpy() for ids in ([0, 1, 2, 1, 2], [0, 1, 2, 1, 0])], 3)
    assert bigrams.draw(torch.tensor([1]))[0].bincount().tolist() == [16, 0, 48]
    found = bigrams.log_probabilities(torch.tensor([1, 0]), torch.tensor([2, 1])).exp()
    assert found.tolist() == pytest.approx([0.75, 1])
