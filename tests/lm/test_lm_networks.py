"""Networks of the layouts that published ones have, and the folders that `lm train` may write."""

import json
import os
import shutil
import socket
import sys
from types import SimpleNamespace

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from toy_networks import PROSE, TOY, toy_tokenizer

import tokwb
from tokwb import TokwbError, lm
from tokwb.lm import loop as checkpoints
from tokwb.lm.alignment import window_of
from tokwb.lm.networks import load_causal, most_positions

pytestmark = pytest.mark.filterwarnings("ignore:the text makes only")

SHAPE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
SHAPE |= {"num_attention_heads": 2, "vocab_size": 401}


def train(output, **settings):
    defaults = {"model": toy_tokenizer(), "size": TOY, "device": "cpu", "threads": 1}
    return lm.train(PROSE, output, **defaults | settings)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("network"))
    return folder


@pytest.fixture
def network(original, tmp_path):
    return shutil.copytree(original, tmp_path / "network")


def edit(path, **settings):
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
@pytest.mark.parametrize("as_list", [True, False])
def test_generating_stops_at_any_eos(network, file, as_list):
    whole = lm.generate(network, "the old", seed=1, max_tokens=8).ids
    end = next(id_ for id_ in whole[3:] if id_ not in whole[:3])
    edit(network / file, eos_token_id=[400, end] if as_list else end)
    assert lm.generate(network, "the old", seed=1, max_tokens=8).ids == whole[: whole.index(end)]


def test_the_end_of_a_turn_does_not_part_documents(network):
    edit(network / "config.json", eos_token_id=[106, 400])
    assert load_causal(network, "cpu").document_marks() == [400]


def mpt():
    config = transformers.MptConfig(
        d_model=16, n_heads=2, n_layers=1, vocab_size=401, max_seq_len=24
    )
    return transformers.MptForCausalLM(config)


def gemma3():
    text = SHAPE | {"max_position_embeddings": 24, "num_key_value_heads": 1, "head_dim": 8}
    vision = SHAPE | {"image_size": 8, "patch_size": 4}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    return transformers.Gemma3ForConditionalGeneration(config)


@pytest.mark.parametrize("build", [mpt, gemma3])
def test_a_window_is_found_under_any_name(network, build):
    build().save_pretrained(network)
    assert lm.score(network, PROSE).context == 24
    assert lm.generate(network, PROSE.read_text()[:200], max_tokens=2, temperature=0).ids
    with pytest.raises(TokwbError, match="`context=`"):
        lm.score(network, PROSE, context=25)


def test_a_window_of_minus_one_is_no_limit():
    config = transformers.XLNetConfig(vocab_size=9, d_model=8, n_layer=1, n_head=1, d_inner=8)
    model = transformers.XLNetModel(config)
    assert (config.max_position_embeddings, most_positions(model)) == (-1, None)
    limits = [SimpleNamespace(model_max_length=most) for most in (2000, int(1e30), -1)]
    assert [window_of(model, tokenizer) for tokenizer in limits] == [2000, 512, 512]


def test_robertas_window_starts_after_its_padding_id():
    config = transformers.RobertaConfig(max_position_embeddings=34, **SHAPE)
    assert most_positions(transformers.RobertaModel(config)) == 32


@pytest.mark.parametrize("is_special", [True, False])
def test_a_token_with_no_row_is_an_error_only_where_it_is_needed(network, tmp_path, is_special):
    before = lm.score(network, PROSE), lm.generate(network, "the old", seed=1, max_tokens=5)
    tokenizer = transformers.AutoTokenizer.from_pretrained(network)
    tokenizer.add_tokens(["<image>"], special_tokens=is_special)
    tokenizer.save_pretrained(network)
    assert lm.score(network, PROSE).bits_per_byte == before[0].bits_per_byte
    assert lm.generate(network, "the old", seed=1, max_tokens=5) == before[1]
    with pytest.raises(TokwbError, match=r"401 pieces.*<image>', of id 401.*lm adapt"):
        lm.generate(network, "the <image>")
    if not is_special:
        (tmp_path / "text.txt").write_text("the old bridge <image>\n" * 30)
        with pytest.raises(TokwbError, match="of id 401"):
            lm.score(network, tmp_path / "text.txt")
        with pytest.raises(TokwbError, match="of id 401"):
            lm.train(tmp_path / "text.txt", tmp_path / "more", from_=network, size=TOY)


@pytest.mark.parametrize("shard_is_there", [True, False])
def test_a_stale_index_of_shards_is_passed_over(network, shard_is_there):
    before, shard = lm.score(network, PROSE), "model-00001-of-00001.safetensors"
    weights = load_file(network / "model.safetensors")
    index = {"metadata": {}, "weight_map": dict.fromkeys(weights, shard)}
    (network / "model.safetensors.index.json").write_text(json.dumps(index))
    if shard_is_there:
        save_file({name: torch.zeros_like(w) for name, w in weights.items()}, network / shard)
    assert lm.score(network, PROSE) == before


def test_training_replaces_a_network_only_when_asked_and_never_an_input(network):
    def no_work(*report):
        pytest.fail("the work began")

    before = contents(network)
    with pytest.raises(TokwbError, match="`overwrite=True`"):
        train(network, seed=1, progress=no_work)
    for inputs in (
        {"model": network},
        {"model": network / "tokenizer.json"},
        {"model": None, "from_": network},
    ):
        with pytest.raises(TokwbError, match="also an input"):
            train(network, overwrite=True, progress=no_work, **inputs)
    assert contents(network) == before
    train(network, seed=1, overwrite=True)
    assert contents(network)["model.safetensors"] != before["model.safetensors"]


def test_going_on_with_a_network_keeps_the_rest_of_its_folder(network, tmp_path):
    kept = {"LICENSE": b"Its terms", "preprocessor_config.json": b'{"size": 8}'}
    for name, content in (kept | {"pytorch_model.bin": b"the old weights"}).items():
        (network / name).write_bytes(content)
    train(tmp_path / "more", model=None, from_=network)
    written = contents(tmp_path / "more")
    assert kept.items() <= written.items() and "pytorch_model.bin" not in written


def test_trained_weights_have_the_mode_of_the_files_beside_them(original):
    assert len({path.stat().st_mode for path in original.iterdir()}) == 1


def test_training_into_a_project_folder_keeps_its_config(run, tmp_path):
    (tmp_path / "config.json").write_text('{"port": 80}')
    assert "config.json" in run("lm", "train", PROSE, "-o", ".", code=1).stderr
    assert (tmp_path / "config.json").read_text() == '{"port": 80}'


def test_a_run_over_a_network_resumes_and_lets_no_other_run_in(network, monkeypatch):
    def interrupt(stage, done, total):
        if stage == "Training" and done == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "CHECKPOINT_INTERVAL", 0)
    with pytest.raises(KeyboardInterrupt):
        train(network, train_bytes=8000, overwrite=True, progress=interrupt)
    before = contents(network)
    with pytest.raises(TokwbError, match="other text or settings"):
        train(network, train_bytes=8000, seed=1)
    assert contents(network) == before
    assert train(network, train_bytes=8000).resumed_steps == 10


@pytest.mark.parametrize("suffix", ["npy", "bin"])
def test_an_array_trains_only_with_its_own_tokenizer(network, tmp_path, suffix):
    def train_on(files, **settings):
        return lm.train(files, tmp_path / "new", size=TOY, overwrite=True, threads=1, **settings)

    tokwb.encode_files(PROSE, ids := tmp_path / f"ids.{suffix}", model=toy_tokenizer())
    for wrong in (None, toy_tokenizer("unigram")):
        with pytest.raises(TokwbError, match=r"holds the ids of .* `model=`"):
            train_on(ids, model=wrong)
    assert not (tmp_path / "new").exists()
    assert train_on(sorted(tmp_path.glob("ids.*")), model=toy_tokenizer()).steps == 8
    assert train_on(ids, from_=network).steps == 8

    (tmp_path / f"ids.{suffix}.json").unlink()  # as earlier releases wrote it
    with pytest.raises(TokwbError, match="give the one that encoded it with `model=`"):
        train_on(ids)
    assert train_on(ids, model=toy_tokenizer()).steps == 8


@pytest.mark.slow
def test_processes_under_mpis_variables_train_together(tmp_path, start_python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    toy_tokenizer().save(tmp_path / "toy.tokwb.json")
    (tmp_path / "text.txt").write_text(8 * PROSE.read_text())
    command = ["-m", "tokwb", "lm", "train", "-m", "toy.tokwb.json", "text.txt", "-o", "two"]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "OMP_NUM_THREADS": "1"}
    shared["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"
    shared |= {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
    ranks = [
        dict.fromkeys(["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK"], rank) for rank in "01"
    ]
    processes = [
        start_python(*command, "--json", "--device", "cpu", env=shared | rank) for rank in ranks
    ]
    (first, errors), (second, _) = (process.communicate() for process in processes)
    assert [process.returncode for process in processes] == [0, 0], errors.decode()
    assert (json.loads(first)["output"], second) == ("two", b"")
    assert "model.safetensors" in os.listdir(tmp_path / "two")
