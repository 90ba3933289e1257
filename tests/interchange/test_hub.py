"""`hf:ORG/NAME`: published tokenizers, and the hub's refusals as a loopback server gives them."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from functools import cache
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
import tokenizers
from foreign_models import BERT_VOCAB, like_t5
from huggingface_hub import constants, errors, hf_hub_download

import tokwb
from tokwb import TokwbError

GPT2, CASED = "openai-community/gpt2", "google-bert/bert-base-cased"
UNCASED, MULTILINGUAL = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5, XLM_R = "google-t5/t5-small", "FacebookAI/xlm-roberta-base"


@cache
def is_online():
    try:
        hf_hub_download(GPT2, "tokenizer.json")
    except OSError:
        return False
    return True


def published(repository):
    try:
        if is_online():
            return hf_hub_download(repository, "tokenizer.json")
    except errors.LocalEntryNotFoundError:
        pass
    pytest.skip("the Hugging Face hub cannot be reached")


@pytest.mark.hub
@pytest.mark.parametrize(
    ("repository", "pieces", "obstacle"),
    [
        (GPT2, "F ur iously", None),
        (CASED, "_Fu rious ly", None),
        (MULTILINGUAL, "_Fu rious ly", None),
        (UNCASED, "_furiously", "stripping of accents"),
        (T5, "_Fur i ously", "compiled normaliser"),
        (XLM_R, "_Fur i ously", "compiled normaliser"),
    ],
)
def test_published_models(repository, pieces, obstacle, scripts, tmp_path):
    library = tokenizers.Tokenizer.from_file(published(repository))
    tokenizer, lines = tokwb.load(f"hf:{repository}"), scripts.read_text("utf-8").splitlines()
    expected = [library.encode(line, add_special_tokens=False).ids for line in lines]
    assert tokenizer.encode_batch(lines) == expected
    assert tokenizer.segment("Furiously") == pieces.split()
    if obstacle:
        with pytest.raises(TokwbError, match=obstacle):
            tokenizer.save(tmp_path / "a.tokwb.json")
    else:
        tokenizer.save(tmp_path / "a.tokwb.json")
        assert tokwb.load(tmp_path / "a.tokwb.json").encode_batch(lines) == expected


@pytest.mark.hub
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*cuts digits apart")
def test_smollm2_converted_gives_the_same_greedy_reply(tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    published(SMOLLM2)
    tokwb.convert(f"hf:{SMOLLM2}", tmp_path / "copy")
    tokwb.convert(f"hf:{SMOLLM2}", tmp_path / "a.tokwb.json")
    tokwb.convert(tmp_path / "a.tokwb.json", tmp_path / "imported")
    model, replies = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype="float32"), []
    for folder in (SMOLLM2, tmp_path / "copy", tmp_path / "imported"):
        auto = AutoTokenizer.from_pretrained(folder)
        assert auto("<|im_start|>user").input_ids == [1, 4093]
        chat = [{"role": "user", "content": "What is the capital of France?"}]
        fed = auto.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        replies.append(auto.decode(model.generate(**fed, do_sample=False, max_new_tokens=12)[0]))
    assert replies == replies[:1] * 3
    assert "Paris" in replies[0]


@pytest.mark.hub
@pytest.mark.slow
def test_published_folders_keep_their_ids(tmp_path):
    from transformers import AutoTokenizer

    published(CASED)
    tokwb.convert(f"hf:{CASED}", tmp_path / "bert")
    auto = AutoTokenizer.from_pretrained(tmp_path / "bert")
    assert auto.encode("[MASK]", add_special_tokens=False) == [103]
    (tmp_path / "xlm-r").mkdir()
    for name in ("sentencepiece.bpe.model", "config.json"):
        shutil.copy(hf_hub_download(XLM_R, name), tmp_path / "xlm-r")
    assert tokwb.encode("Hello world", model=tmp_path / "xlm-r") == [35378, 8999]


class MockHub(BaseHTTPRequestHandler):
    """Serves `server.files`, which has the files of each repository and revision."""

    def do_HEAD(self):
        path = self.path[1:].partition("?")[0]
        listing = re.fullmatch(r"api/models/(.+)/tree/([^/]+)", path)
        parts = listing or re.fullmatch(r"(.+)/resolve/([^/]+)/(.+)", path)
        repository, revision = parts[1], unquote(parts[2])
        files = self.server.files.get((repository, revision), {})
        entries = [{"type": "file", "path": name, "size": 1, "oid": "1"} for name in files]
        body = json.dumps(entries) if listing else files.get(unquote(parts[3]))
        absent = "EntryNotFound" if files or revision == "main" else "RevisionNotFound"
        status, code = {
            "org/gated": (401, "GatedRepo"),
            "org/unknown": (401, "RepoNotFound"),
            "org/blocked": (403, ""),
        }.get(repository, (404, absent) if body is None else (200, ""))
        if repository == "org/mirrored" and (listing or body is None):
            status, code, body = 404, "", ""
        body = (body or "").encode()
        self.send_response(status)
        headers = {
            "X-Error-Code": code,
            "X-Repo-Commit": sha1(repr(files).encode()).hexdigest(),
            "ETag": f'"{sha1(body).hexdigest()}"',
            "Content-Length": len(body),
        }
        for header, value in headers.items():
            self.send_header(header, value)
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHub) as server:
        server.files = {("org/bert", "main"): {"vocab.txt": "\n".join(BERT_VOCAB)}}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)
        yield server
        server.shutdown()


def test_a_repository_with_only_a_vocab_txt(mock_hub):
    tokenizer = tokwb.load("hf:org/bert")
    assert (tokenizer.name, tokenizer.encode("furiously")) == ("hf:org/bert", [7, 8, 9])


def test_a_mirror_that_lists_nothing_and_names_no_error(mock_hub):
    mock_hub.files["org/mirrored", "main"] = mock_hub.files["org/bert", "main"]
    assert tokwb.encode("furiously", model="hf:org/mirrored") == [7, 8, 9]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("hf:org/gated", "is gated"),
        ("hf:org/unknown", "was not found"),
        ("hf:org/blocked", "status 403"),
        ("hf:org/pictures", "has no tokenizer"),
        ("hf:a/b/../c", "write hf:ORG/NAME"),
        ("hf:org/bert@v9", "no such branch"),
        ("hf:org/bert/inner", "has no tokenizer"),
        ("hf:", "write hf:ORG/NAME"),
    ],
)
def test_each_refusal_says_which_it_is(mock_hub, spec, cause):
    with pytest.raises(TokwbError, match=f"{spec}.*{cause}"):
        tokwb.load(spec)


def test_revisions_subfolders_and_named_templates(mock_hub):
    template = {"inner/additional_chat_templates/tools.jinja": "{{ messages }}"}
    files = {"vocab.txt": "[UNK]\nthe", "inner/vocab.txt": "[UNK]\na\nthe", **template}
    mock_hub.files |= {("org/bert", "v1"): files, ("org/bert", "refs/pr/2"): files}
    for place, id_ in {"": 6, "@v1": 1, "@refs/pr/2": 1, "@v1/inner": 2, "/inner@v1": 2}.items():
        tokenizer = tokwb.load(f"hf:org/bert{place}")
        assert tokenizer.encode("the") == [id_]
    assert tokenizer.settings.merged["chat_template"][0]["name"] == "tools"


def test_a_repository_that_gains_its_tokenizer_later(mock_hub):
    with pytest.raises(TokwbError, match="has no tokenizer"):
        tokwb.load("hf:org/new")
    mock_hub.files["org/new", "main"] = {"tokenizer.json": like_t5().to_str()}
    assert tokwb.load("hf:org/new").segment("fur") == ["_fur"]


def test_a_bug_is_not_called_a_network_fault(mock_hub, monkeypatch):
    monkeypatch.setattr("tokwb.interchange.hub.hf_hub_download", lambda: None)
    with pytest.raises(TokwbError, match="huggingface-hub failed with TypeError"):
        tokwb.load("hf:org/bert")


def test_without_a_network_only_the_cache_answers(mock_hub):
    tokwb.load("hf:org/bert")
    mock_hub.shutdown()
    mock_hub.server_close()
    assert tokwb.load("hf:org/bert").encode("the") == [6]
    with pytest.raises(TokwbError, match="hf:org/other: no network"):
        tokwb.load("hf:org/other")


def test_offline_mode_is_named(tmp_path):
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "tokwb", "segment", "-m", "hf:org/bert", "ox"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "HF_HUB_OFFLINE" in result.stderr
    assert result.stderr.count("\n") == 1
