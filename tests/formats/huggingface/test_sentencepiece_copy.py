"""A folder with a tokenizer.json and a sentencepiece `.model` has both after an edit."""

import json
from pathlib import Path

import pytest
from foreign_models import LOSSLESS, sentencepiece_model
from sentencepiece import SentencePieceProcessor

auto = pytest.importorskip("transformers").AutoTokenizer

pytestmark = pytest.mark.filterwarnings("ignore:.* has no byte fallback")
BPE = {"algo": "bpe", "split_digits": True, **LOSSLESS}
FAMILIES = {
    "Llama": ("tokenizer.model", BPE),
    "Gemma": (
        "tokenizer.model",
        BPE | {"add_dummy_prefix": False, "user_defined_symbols": ["<b>"]},
    ),
    "T5": (
        "spiece.model",
        {"algo": "unigram", "pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1},
    ),
}


def lines_of(path):
    return [" ".join(line.split()) for line in path.read_text("utf-8").splitlines()]


def make_folder(family, prose, *, with_json):
    """Gemma's and T5's classes add tokens after the last piece of the `.model`."""
    name, options = FAMILIES[family]
    Path("old").mkdir()
    Path("old", name).write_bytes(sentencepiece_model(lines_of(prose), **options))
    config = {"tokenizer_class": f"{family}Tokenizer"}
    Path("old/tokenizer_config.json").write_text(json.dumps(config))
    source = auto.from_pretrained("old")
    if with_json:
        source.save_pretrained("old")
    return name, len(source)


def check_forms_agree(name, texts):
    model, library = SentencePieceProcessor(f"new/{name}"), auto.from_pretrained("new")
    pieces = model.id_to_piece(list(range(len(model))))
    assert library.convert_tokens_to_ids(pieces) == list(range(len(model)))
    assert model.encode(texts) == library(texts, add_special_tokens=False).input_ids
    return model


@pytest.mark.parametrize("with_json", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_both_forms_grow_alike(family, with_json, run, prose, scripts):
    name, size = make_folder(family, prose, with_json=with_json)
    run("resize", "-m", "old", "--vocab", size + 500, "--special", "<tool>", scripts, "-o", "new/")
    model = check_forms_agree(name, lines_of(prose) + lines_of(scripts))
    assert len(model) == size + 500
    assert model.is_control(model.piece_to_id("<tool>"))
    assert sum(id_ > size for id_ in set().union(*model.encode(lines_of(scripts)))) > 100


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("command", [["resize", "-m"], ["train", "--like"]])
def test_both_forms_shrink_and_are_relearned_alike(family, command, run, prose):
    name, size = make_folder(family, prose, with_json=True)
    run(*command, "old", "--vocab", size - 100, prose, "-o", "new/")
    model = check_forms_agree(name, lines_of(prose))
    assert model.id_to_piece(model.eos_id()) == "</s>"


@pytest.mark.parametrize("family", ["Llama", "Gemma"])
def test_a_grown_folder_converts_to_its_model(family, run, prose, scripts):
    name, size = make_folder(family, prose, with_json=True)
    run("resize", "-m", "old", "--vocab", size + 100, scripts, "-o", "new/")
    run("convert", "-m", "new", "-o", "new.model")
    assert Path("new.model").read_bytes() == Path("new", name).read_bytes()
