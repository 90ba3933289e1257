import itertools
import json
import os
import socket
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from toy_networks import PROSE, TOY, toy_run, toy_tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokwb
from tokwb import TokwbError, lm
from tokwb.lm import loop as checkpoints
from tokwb.lm.devices import Processes
from tokwb.lm.models.optimizers import Muon
from tokwb.lm.models.scratch import SoftmaxLoss
from tokwb.runtime.progress import silent

pytestmark = pytest.mark.filterwarnings("ignore:the text makes only")


def train(output, files=PROSE, **settings):
    defaults = {"model": toy_tokenizer(), "size": TOY, "device": "cpu", "threads": 1}
    return lm.train(files, output, **defaults | settings)


def weights(folder):
    return torch.cat([w.flatten() for w in load_file(folder / "model.safetensors").values()])


def trained(**settings):
    run = toy_run(holds_out=True, **settings)
    objective, windows = run.prepare(silent)
    run.fit(objective, windows, Processes("cpu"), None, silent)
    return objective, windows


@pytest.mark.parametrize("arch", ["gpt", "lstm"])
def test_no_position_sees_its_future_or_another_window(arch):
    objective, _ = trained(arch=arch)
    rows = [np.arange(300, 305), np.arange(310, 322), np.arange(330, 333)]
    before = objective.hidden_states(rows)
    rows[1][6] = 399
    changed = (objective.hidden_states(rows) - before).abs().amax(1) > 1e-6
    assert changed.nonzero().flatten().tolist() == list(range(5 + 6, 5 + 12))


@pytest.mark.parametrize("arch", ["gpt", "lstm"])
def test_a_saved_folder_gives_the_logits_of_training(tmp_path, arch):
    training = train(tmp_path, arch=arch)
    objective, _ = trained(arch=arch)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    ids = [tokenizer.bos_token_id, *tokenizer("the old bridge").input_ids]
    assert ids == [400, *toy_tokenizer().encode("the old bridge")]
    model = AutoModelForCausalLM.from_pretrained(tmp_path)
    own = objective.model.get_output_embeddings()(objective.hidden_states([np.array(ids)]))
    torch.testing.assert_close(model(torch.tensor([ids])).logits[0], own, atol=1e-4, rtol=1e-4)
    assert training.parameters == model.num_parameters()


@pytest.mark.parametrize("samples", [100, None])
def test_training_learns(tmp_path, samples):
    curve = train(tmp_path, train_bytes="16kB", size=replace(TOY, sampled_classes=samples)).curve
    assert np.mean([point.loss for point in curve[-9:]]) < 0.9 * curve[0].loss


def test_the_sampled_loss_tracks_the_full_one():
    objective, windows = trained(train_bytes=8000)
    batch = [window for step in range(4) for window in windows[step]]
    hidden = objective.hidden_states([window[:-1] for window in batch]).detach()
    targets = np.concatenate([window[1:] for window in batch])
    table = objective.model.get_output_embeddings().weight
    direct = torch.nn.functional.cross_entropy(hidden @ table.T, torch.from_numpy(targets))
    full = SoftmaxLoss(windows.counts, None, 0.75)(hidden, table, targets)
    sampled = torch.stack([objective.softmax.train()(hidden, table, targets) for _ in range(30)])
    assert full.item() == pytest.approx(direct.item(), rel=1e-5)
    assert sampled.std() > 0
    assert sampled.mean().item() == pytest.approx(direct.item(), rel=0.02)
    (gradient,) = torch.autograd.grad(sampled.mean(), table)
    (true_gradient,) = torch.autograd.grad(direct, table)
    assert torch.cosine_similarity(gradient.to_dense().flatten(), true_gradient.flatten(), 0) > 0.95


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_steps_as_torchs_does(shape):
    ours, theirs = torch.zeros(shape), torch.zeros(shape)
    optimizers = Muon([ours], 0.1, 0.9, 5), torch.optim.Muon([theirs], 0.1, 0, momentum=0.9)
    for seed in range(3):
        ours.grad = torch.randn(shape, generator=torch.Generator().manual_seed(seed))
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_every_tokenizer_gets_the_same_bytes_in_the_same_steps(tmp_path):
    text = tmp_path / "text.txt"
    text.write_text(" ".join(f"{number}é" for number in range(1000)) + "\n" + PROSE.read_text())
    batches = []
    for tokenizer in (toy_tokenizer(), toy_tokenizer("bpe", 300, byte_level=True)):
        windows = toy_run(tokenizer, text).prepare(silent)[1]
        rows = [row[row < tokenizer.vocab_size] for batch in windows for row in batch]
        batches.append([tokenizer.decode(row).replace(" ", "") for row in rows])
        assert windows.bytes == text.stat().st_size // 400 * 400
    for one, other in zip(*batches, strict=True):
        assert one[15:-15] in other


def test_windows_cover_each_token_once_and_a_pass_ends_before_the_next():
    tokenizer, size = toy_tokenizer(), replace(TOY, windows_per_step=1)
    windows = toy_run(size=size, train_bytes=7000).prepare(silent)[1]
    stream = [
        id_ for line in PROSE.read_text().splitlines() for id_ in [400, *tokenizer.encode(line)]
    ]
    passes = PROSE.stat().st_size // 100
    seen = [id_ for step in range(passes + 1) for id_ in windows[step][0][1:]]
    assert (len(windows), windows.text_bytes) == (70, PROSE.stat().st_size)
    assert sorted(seen) == sorted((2 * stream)[: len(seen)])


def test_no_pass_reads_any_part_of_a_held_out_window(tmp_path):
    text = tmp_path / "numbers.txt"
    text.write_text(" ".join(map(str, range(10_000, 12_004))))
    windows = toy_run(files=text, train_bytes=40_000, holds_out=True).prepare(silent)[1]

    def numbers(rows):
        texts = (toy_tokenizer().decode(row[1:][row[1:] < 400]) for row in rows)
        return {word for it in texts for word in it.split() if len(word) == 5}

    heldout, trained_on = numbers(windows.heldout), numbers(itertools.chain(*windows))
    assert (len(windows.heldout), windows.bytes) == (8, 40_000)
    assert len(heldout) > 100 and len(trained_on) > 1800 and not heldout & trained_on


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("ids.npy", {"eos": True}),
        ("ids.bin", {"eos": True}),
        ("ids.idx", {"eod": "<eod>"}),
        ("ids.idx", {"shard_tokens": 900}),
        ("ids.bin", {"shard_tokens": 900, "header": "llmc", "eos": True}),
    ],
)
def test_arrays_train_as_their_text_does(tmp_path, name, options):
    tokenizer = toy_tokenizer(eos="</s>", special=("<eod>",))
    tokwb.encode_files(PROSE, tmp_path / name, model=tokenizer, **options)
    from_text, from_ids = (
        toy_run(tokenizer, f).prepare(silent)[1] for f in (PROSE, tmp_path / name)
    )
    assert from_ids.bytes == from_text.bytes
    for ours, theirs in zip(from_ids, from_text, strict=True):
        assert list(map(list, ours)) == list(map(list, theirs))
    with pytest.raises(TokwbError, match="does not fit"):
        toy_run(toy_tokenizer(vocab=360), tmp_path / name).prepare(silent)
    with pytest.raises(TokwbError, match="give the text itself"):
        toy_run(tokenizer, tmp_path / name, dropout=0.1).prepare(silent)
    with pytest.raises(TokwbError, match="name shards with a pattern"):
        tokwb.lm.train(tmp_path, tmp_path / "new", model=tokenizer, exclude="*1.bin")


def test_sampling_draws_new_splits_on_every_pass():
    size = PROSE.stat().st_size
    plain, once, twice, again = (
        toy_run(train_bytes=passes * size, dropout=dropout).prepare(silent)[1]
        for passes, dropout in [(1, None), (1, 0.2), (2, 0.2), (2, 0.2)]
    )
    assert once.tokens > plain.tokens
    assert (once.bytes, twice.checksum) == (plain.bytes, again.checksum)
    assert not np.array_equal(twice.counts, 2 * once.counts)
    with pytest.raises(TokwbError, match="`dropout=`, not `temperature=`"):
        toy_run(temperature=2)


def test_a_run_that_is_cut_short_resumes_to_the_same_weights(tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if stage == "Training" and done == 15:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "CHECKPOINT_INTERVAL", 0)
    whole = train(tmp_path / "whole", train_bytes=10_000)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", train_bytes=10_000, progress=interrupt)
    assert os.listdir(tmp_path / "cut") == ["checkpoint.safetensors"]
    with pytest.raises(TokwbError, match="other text or settings"):
        train(tmp_path / "cut", train_bytes=10_000, seed=1)
    resumed = train(tmp_path / "cut", train_bytes=10_000)
    assert (resumed.resumed_steps, resumed.curve) == (10, whole.curve)
    assert torch.equal(weights(tmp_path / "cut"), weights(tmp_path / "whole"))
    assert sorted(os.listdir(tmp_path / "cut")) == sorted(os.listdir(tmp_path / "whole"))


def test_from_goes_on_with_a_network(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    train(first)
    train(second, model=None, from_=first, learning_rate=0.01)
    assert lm.score(second, PROSE).bits_per_byte.value < lm.score(first, PROSE).bits_per_byte.value
    with pytest.raises(TokwbError, match="lm adapt"):
        train(second, from_=first)
    with pytest.raises(TokwbError, match="also an input"):
        train(first, model=None, from_=first)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"learning_rate": 1e6}, "diverged.*`learning_rate=1e\\+05"),
        ({"size": "tiny"}, "corpus is too small.*4.8 kB"),
        ({"train_bytes": 100}, "`train_bytes=` is too small"),
        ({"train_bytes": "lots"}, "such as 500kB"),
        ({"size": replace(TOY, width=2**46)}, "out of memory; choose a smaller `size=`"),
        ({"device": "toaster"}, "cannot use `device='toaster'`"),
        ({"files": "-"}, "only once"),
    ],
)
def test_a_run_that_cannot_work_says_why_and_leaves_nothing(tmp_path, settings, message):
    with pytest.raises(TokwbError, match=message):
        train(tmp_path / "network", **settings)
    assert not os.listdir(tmp_path)


def test_the_command_trains_and_says_what_it_did(run, tmp_path):
    (tmp_path / "text.txt").write_text(3 * PROSE.read_text())
    toy_tokenizer().save("toy.tokwb.json")
    os.mkdir("network")
    (tmp_path / "network" / "chat_template.jinja").write_text("of an earlier network")
    (tmp_path / "network" / "notes.txt").write_text("the user's")
    command = ["lm", "train", "-m", "toy.tokwb.json", "text.txt", "-o", "network"]
    result = run(*command, "--overwrite", "--json")
    printed = json.loads(result.stdout)
    assert (printed["output"], printed["bytes"], printed["steps"]) == ("network", 9600, 2)
    assert printed["flops"] > 6 * printed["tokens"] * 0.9 * printed["parameters"]
    assert {"chat_template.jinja", "notes.txt"} & set(os.listdir("network")) == {"notes.txt"}


def test_help_needs_no_torch_and_a_missing_extra_is_named(start_python):
    code = (
        "import sys; sys.modules['torch'] = None; from tokwb.cli.main import tokwb; "
        "tokwb(['lm', '--help'], standalone_mode=False); tokwb(['lm', 'score', 'a', 'b'])"
    )
    output, errors = start_python("-c", code).communicate()
    assert b"rank" in output
    assert errors.startswith(b"error: ") and b"'lm' extra" in errors


@pytest.mark.slow
def test_two_processes_train_as_one_does(tmp_path, start_python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    toy_tokenizer().save(tmp_path / "toy.tokwb.json")
    (tmp_path / "text.txt").write_text(8 * PROSE.read_text())
    command = ["lm", "train", "-m", "toy.tokwb.json", "text.txt", "--json", "-o", "two"]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    process = start_python(
        *launcher, "--master-port", port, "-m", "tokwb", *command, "--device", "cpu", env=loopback
    )
    output, errors = process.communicate()
    assert process.returncode == 0, errors.decode()
    alone = train(tmp_path / "one", tmp_path / "text.txt", size="tiny")
    losses = [point["loss"] for point in json.loads(output)["curve"]]
    assert losses == pytest.approx([point.loss for point in alone.curve], rel=1e-3)
    apart = weights(tmp_path / "two") - weights(tmp_path / "one")
    assert apart.norm() < 0.01 * weights(tmp_path / "one").norm()
