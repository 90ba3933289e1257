"""What a model's files do to the weights, other forms and maps that lie where they are written."""

import json
import os
from pathlib import Path

import pytest
from foreign_models import sentencepiece_model
from model_folders import LINES, like_llama, roberta_folder, write
from places import ROOT
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer

import tokwb
from tokwb import TokwbError, TokwbWarning
from tokwb.formats.sentencepiece.reader import schema


@pytest.fixture(scope="module")
def ours():
    return tokwb.train_from_texts(LINES, algo="bpe", vocab=400, eos="</s>")


@pytest.fixture(scope="module")
def other():
    return tokwb.train_from_texts(LINES[::3], algo="bpe", vocab=400, eos="</s>")


@pytest.fixture
def network(ours, other, tmp_path):
    """`net/` has the tokenizer `ours`, and a table that is padded by two rows."""
    ours.save(tmp_path / "ours.tokwb.json")
    other.save(tmp_path / "other.tokwb.json")
    ours.save(tmp_path / "net")
    return write(tmp_path / "net", {"config.json": {"vocab_size": 402}, "model.safetensors": b"w"})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["net", "net/tokenizer.json", "net/tokenizer.model"])
@pytest.mark.parametrize(
    "command",
    [
        "convert -m other.tokwb.json",
        "resize -m ours.tokwb.json --vocab 390 TEXT",
        "resize -m ours.tokwb.json --vocab 403 TEXT",
        "train --algo unigram --vocab 400 TEXT",
        "train --algo bpe --vocab 500 TEXT",
    ],
)
def test_other_ids_are_refused_beside_weights(run, network, prose, tmp_path, command, output):
    before = contents(tmp_path)
    arguments = [prose if word == "TEXT" else word for word in command.split()]
    assert "tokwb lm adapt net" in run(*arguments, "-o", output, code=1).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "weights",
    ["pytorch_model-00001-of-00002.bin", "onnx/model.onnx", "model.pt", "bert_model.ckpt.index"],
)
def test_weights_of_any_kind_count_and_so_does_save(network, other, weights):
    (network / "model.safetensors").unlink()
    with pytest.raises(TokwbError, match=f"{weights}: the id .* another piece"):
        other.save(write(network, {weights: b"w"}))


@pytest.mark.parametrize("name", ["config.json", "tokenizer_config.json"])
def test_a_tokenizer_does_not_replace_a_file_of_settings(network, other, name):
    with pytest.raises(TokwbError, match="holds a model's settings"):
        other.save(network / name)


def test_ids_that_keep_their_pieces_and_have_rows_may_go_beside_weights(run, network):
    run("resize", "-m", "ours.tokwb.json", "--special", "<a>", "--special", "<b>", "-o", "net")
    assert AutoTokenizer.from_pretrained(network).convert_tokens_to_ids("<b>") == 401
    assert (network / "model.safetensors").read_bytes() == b"w"


def test_weights_without_a_tokenizer_take_one_that_has_rows(run, network, prose):
    (network / "tokenizer.json").unlink()
    assert "lm adapt" in run("train", "--vocab", 400, prose, "-o", "net", code=1).stderr
    assert "rows for 402" in run("convert", "-m", "en-bpe-20k", "-o", "net", code=1).stderr
    run("convert", "-m", "ours.tokwb.json", "-o", "net")


def test_forms_with_other_pieces_are_set_aside_and_the_rest_stay(ours, other, tmp_path):
    ours.save(tmp_path / "spiece.model")
    other.save(tmp_path / "tokenizer.model")
    older = {"vocab.txt": "[UNK]\nthe\n", "vocab.json": {"a": 0}, "merges.txt": "#version: 0.2\n"}
    before = contents(write(tmp_path, older))
    with pytest.warns(TokwbWarning, match="tokenizer.model, vocab.json, merges.txt, vocab.txt"):
        ours.save(tmp_path)
    after = contents(tmp_path)
    assert after.pop(tmp_path / "spiece.model") == before.pop(tmp_path / "spiece.model")
    for path, content in before.items():
        assert (after.get(path), after[Path(f"{path}.bak")]) == (None, content)


@pytest.mark.parametrize("algo", ["bpe", "unigram"])
def test_a_form_with_the_same_pieces_and_other_merges_or_scores_is_set_aside(algo, tmp_path):
    tokenizer = tokwb.train_from_texts(LINES, algo=algo, vocab=500)
    tokenizer.save(tmp_path / "tokenizer.model")
    tokenizer.save(tmp_path / "spiece.model")
    model = schema.ModelProto.FromString((tmp_path / "spiece.model").read_bytes())
    learned = [entry for entry in model.pieces if len(entry.piece) > 1 and entry.score < 0]
    for entry, score in zip(learned, [entry.score for entry in reversed(learned)], strict=True):
        entry.score = score
    write(tmp_path, {"spiece.model": model.SerializeToString()})
    with pytest.warns(TokwbWarning, match="earlier tokenizer's spiece.model;"):
        tokenizer.save(tmp_path)


def test_one_form_cannot_be_replaced_alone_in_a_models_folder(ours, other, tmp_path):
    ours.save(tmp_path / "m")
    ours.save(tmp_path / "m" / "tokenizer.model")
    with pytest.raises(TokwbError, match=r"disagree with the tokenizer\.model"):
        other.save(tmp_path / "m" / "tokenizer.json")
    ours.save(tmp_path / "tokenizer.model")
    other.save(tmp_path / "tokenizer.json")  # loose files are not one model


def test_nor_can_it_lose_a_token_that_the_settings_name(ours, other, tmp_path):
    ours.save(tmp_path)
    other.save(tmp_path / "tokenizer.json")
    with pytest.raises(TokwbError, match="settings for </s>"):
        tokwb.train_from_texts(LINES, algo="bpe", vocab=400).save(tmp_path / "tokenizer.json")


def test_settings_that_would_interfere_are_found_before_the_text_is_read(run, tmp_path):
    write(tmp_path, {"m/special_tokens_map.json": {}, "bad.txt": b"\xff"})
    assert "special_tokens_map.json" in run("train", "bad.txt", "-o", "m", code=1).stderr


def test_saving_says_what_our_own_format_leaves_out(tmp_path):
    with pytest.warns(TokwbWarning) as caught:
        tokwb.load(roberta_folder(tmp_path / "a")).save(tmp_path / "a.tokwb.json")
    assert ["pair" in str(caught[0].message), "flags" in str(caught[1].message)] == [True, True]


def test_a_form_that_is_an_input_stays(run, ours, prose, tmp_path):
    ours.save(tmp_path / "tokenizer.model")
    command = ["resize", "-m", "tokenizer.model", "--vocab", 390, prose, "-o", "."]
    assert "also an input" in run(*command, code=1).stderr
    run("convert", "-m", "tokenizer.model", "-o", ".")
    assert tokwb.load("tokenizer.model").vocab_size == 400


def test_a_folder_of_a_sentencepiece_model_gets_both_forms(run, ours, prose, tmp_path):
    ours.save(write(tmp_path / "a", {"tokenizer_config.json": {}}) / "tokenizer.model")
    run("resize", "-m", "a", "--vocab", 450, prose, "-o", "b")
    auto, model = AutoTokenizer.from_pretrained("b"), tokwb.load("b/tokenizer.model")
    assert model.vocab_size == 450
    assert auto(LINES[:20], add_special_tokens=False).input_ids == model.encode_batch(LINES[:20])


@pytest.fixture(params=["small.tokwb.json", "small/"])
def shrunk(request, run, ours, prose):
    ours.save("ours.tokwb.json")
    run("resize", "-m", "ours.tokwb.json", "--vocab", 380, prose, "-o", request.param)
    return request.param


def maps():
    return [name for name in ("id-map", "old-ids") if os.path.exists(f"small.{name}.json")]


def test_growing_removes_the_map_of_shrinking(run, shrunk, prose):
    run("resize", "-m", "ours.tokwb.json", "--vocab", 420, prose, "-o", shrunk)
    assert maps() == ["old-ids"]
    assert len(json.loads(Path("small.old-ids.json").read_text())) == 420


def test_another_model_removes_the_maps(run, shrunk, prose):
    run("train", "--algo", "bpe", "--vocab", 400, prose, "-o", shrunk)
    assert maps() == []
    run("resize", "-m", "ours.tokwb.json", "--vocab", 380, prose, "-o", shrunk)
    run("convert", "-m", "ours.tokwb.json", "-o", shrunk)
    assert maps() == []


def test_a_conversion_under_the_same_name_keeps_the_maps(run, shrunk):
    for _ in range(2):
        run("convert", "-m", shrunk, "-o", "small.model")
    assert maps() == ["id-map", "old-ids"]


def test_a_default_name_keeps_the_maps_with_the_earlier_model(run, ours, prose, tmp_path):
    ours.save("ours.tokwb.json")
    run("resize", "-m", "ours.tokwb.json", "--vocab", 380, prose)
    run("train", "--algo", "bpe", "--vocab", 380, prose)
    endings = ["id-map.json.bak", "old-ids.json.bak", "tokwb.json", "tokwb.json.bak"]
    assert sorted(path.name[14:] for path in tmp_path.glob("prose.bpe-380.*")) == endings


def test_a_model_file_that_no_folder_could_hold_stays_one_by_default(run, prose, tmp_path):
    model = sentencepiece_model(prose.read_text(encoding="utf-8").splitlines(), "unigram")
    write(tmp_path / "t5", {"spiece.model": model, "config.json": {"model_type": "t5"}})
    run("resize", "-m", "t5/spiece.model", "--vocab", 500, prose)
    assert tokwb.load("prose.unigram-500.model").vocab_size == 500


def test_a_folder_keeps_its_bos_by_default_and_through_our_own_format(run, tmp_path):
    config = {"bos_token": "<s>", "add_bos_token": True, "model_max_length": 77}
    library = like_llama()
    library.post_processor = TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 1)])
    write(tmp_path / "a", {"tokenizer.json": library, "tokenizer_config.json": config})
    (tmp_path / "text.txt").write_text("seer seer rue rue user\n")
    run("resize", "-m", "a", "--vocab", 271, "text.txt")
    run("convert", "-m", "a", "-o", "a.tokwb.json")
    run("convert", "-m", "a.tokwb.json", "-o", "back")
    for folder in ("text.bpe-271", "back"):
        auto = AutoTokenizer.from_pretrained(folder)
        assert (auto("user").input_ids[0], auto.model_max_length) == (1, 77)


def test_resize_keeps_the_maps_of_another_vocabulary_of_the_same_name(run):
    prose = ROOT / "corpora" / "prose.txt"
    run("train", prose, "--algo", "bpe", "--vocab", 400, "-o", "old.tokwb.json")
    resize = ["resize", "-m", "old.tokwb.json", prose, "--vocab"]
    run(*resize, 380, "-o", "small.tokwb.json")
    kept = Path("small.old-ids.json").read_bytes()
    assert "belongs to small.tokwb.json" in run(*resize, 370, "-o", "small.model", code=1).stderr
    assert Path("small.old-ids.json").read_bytes() == kept and not Path("small.model").exists()
    run(*resize, 380, "-o", "small.model")
