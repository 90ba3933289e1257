"""`tokwb inspect --audit --weights`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import tokwb

PLANTED = [1100, 1030, 700]
INPUT, OUTPUT = "model.embed_tokens.weight", "lm_head.weight"


@pytest.fixture(scope="module")
def tokenizer_folder(prose, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    tokwb.train(prose, algo="bpe", byte_level=True, vocab=1150).save(folder / "tokenizer.json")
    return folder


@pytest.fixture
def folder(tokenizer_folder, tmp_path):
    return shutil.copytree(tokenizer_folder, tmp_path / "model")


def ordinary_rows(seed=0, rows=1150):
    """They share a direction, as real ones do."""
    return (np.random.default_rng(seed).normal(size=(rows, 128)) + 2).astype(np.float32)


def tied_rows(folder):
    rows, noise = ordinary_rows(), ordinary_rows(1) - 2
    never = [entry.id for entry in tokwb.inspect(model=folder, only="unreachable").pieces]
    for id_, spread in [
        *((id_, 0.02) for id_ in never),
        *zip(PLANTED, (0.1, 0.4, 0.8), strict=True),
    ]:
        rows[id_] = 2 + noise[0] + spread * noise[id_]
    return rows


def untrained(model):
    findings = tokwb.inspect(model=model, audit=True, weights=True, top=5000).findings
    return next(list(it.examples) for it in findings if it.kind == "untrained")


def planted(folder):
    return list(map(tokwb.load(folder).shown_piece, PLANTED))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_tied_rows_near_those_that_no_text_reaches(dtype, folder):
    rows, path = tied_rows(folder), folder / "model.safetensors"
    bits = (rows.view(np.uint32) >> 16).astype(np.uint16)
    table = bits if dtype == "bfloat16" else rows.astype(dtype)
    save_file({"wpe.weight": rows[:9], "wte.weight": table}, path, {"format": "pt"})
    if dtype == "bfloat16":  # NumPy has no such type
        content = path.read_bytes()
        size = int.from_bytes(content[:8], "little") + 1
        path.write_bytes(size.to_bytes(8, "little") + content[8:].replace(b'"U16"', b'"BF16"', 1))
    assert untrained(folder) == untrained(folder / "tokenizer.json") == planted(folder)


def test_a_stored_copy_of_the_table_is_still_tied(folder):
    rows = tied_rows(folder)
    save_file({INPUT: rows, OUTPUT: rows.copy()}, folder / "model.safetensors")
    assert untrained(folder) == planted(folder)


def test_nothing_is_found_where_all_is_trained(folder):
    save_file({INPUT: ordinary_rows()}, folder / "model.safetensors")
    assert untrained(folder) == []


def test_short_input_rows_in_shards_without_torch(folder, start_python):
    rows = ordinary_rows(rows=1216)
    rows[PLANTED] *= [[0.0], [0.1], [0.3]]
    rows[1150:] = 0
    save_file({INPUT: rows}, folder / "1.safetensors")
    save_file({OUTPUT: ordinary_rows(1, 1216)}, folder / "3.safetensors")
    files = {INPUT: "1.safetensors", "mlp.weight": "2.safetensors", OUTPUT: "3.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert untrained(folder) == planted(folder)
    audit = "import sys, tokwb; tokwb.inspect(model='model', audit=True, weights=True)"
    assert start_python("-c", f"{audit}; sys.exit('torch' in sys.modules)").wait() == 0


@pytest.mark.parametrize(
    ("tensors", "size", "message"),
    [
        (None, None, "needs them as safetensors beside the tokenizer"),
        ({INPUT: ordinary_rows()}, 20, "is cut off, or is not safetensors"),
        ({INPUT: ordinary_rows()}, -20, "is cut off"),
        ({INPUT: ordinary_rows(rows=900)}, None, "has 1,150 ids, and the model weights beside it"),
        ({INPUT: ordinary_rows().astype(np.int8)}, None, "are I8; give unquantized weights"),
        ({"wpe.weight": ordinary_rows()}, None, "no token embeddings"),
    ],
)
def test_weights_that_cannot_serve_are_an_error(tensors, size, message, folder, run):
    if tensors:
        save_file(tensors, path := Path("model/model.safetensors"))
        path.write_bytes(path.read_bytes()[:size])
    assert message in run("inspect", "--audit", "--weights", "-m", "model", code=1).stderr


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"shape": [2_000_001, 1]}, "number of embeddings in model/model.safetensors must be"),
        ({"shape": [1150, 32_769]}, "from 1 to 32,768, not 32769"),
        ({"shape": [1150.0, 1]}, "must be a whole number"),
        ({"dtype": []}, "give unquantized weights"),
        *(({"data_offsets": [start, 4600]}, "is cut off") for start in (-999, 0.0, 2**64)),
    ],
)
def test_a_header_is_checked_before_any_row_is_read(claim, message, folder, run):
    table = {"dtype": "F32", "shape": [1150, 1], "data_offsets": [0, 4600]}
    header = json.dumps({INPUT: table | claim}).encode()
    content = len(header).to_bytes(8, "little") + header + bytes(4600)
    (folder / "model.safetensors").write_bytes(content)
    assert message in run("inspect", "--audit", "--weights", "-m", "model", code=1).stderr


def test_weights_need_an_audit_and_a_model(run):
    assert "give --audit too" in run("inspect", "--weights", code=1).stderr
    assert "needs a model's folder" in run("inspect", "--audit", "--weights", code=1).stderr


@pytest.mark.slow
@pytest.mark.hub
@pytest.mark.filterwarnings("ignore:.*cuts digits apart")
@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("openai-community/gpt2", ["rawdownload", "embedreportprint", "_RandomRedditor"]),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", ["ManagementPlaneProtection", "swigfaiss"]),
        ("EleutherAI/pythia-70m", [r"\n___", "imonit"]),
        ("google-bert/bert-base-uncased", ["⇄", "_ᆯ"]),
    ],
)
def test_published_models(name, known):
    found = untrained(f"hf:{name}")
    assert set(known) < set(found)
    assert len(found) < 300
    assert not {"_the", "_house", ","} & set(found)
