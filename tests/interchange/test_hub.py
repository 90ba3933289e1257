"""`hf:ORG/NAME`: published tokenizers, and the hub's refusals as a loopback server gives them."""

import os
import subprocess
import sys
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tokenizers
from foreign_models import BERT_VOCAB
from huggingface_hub import constants, errors, hf_hub_download

import tokwb
from tokwb import TokwbError

GPT2, CASED = "openai-community/gpt2", "google-bert/bert-base-cased"
UNCASED, MULTILINGUAL = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"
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


class MockHub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path[1:].partition("/resolve/main/")
        body = "\n".join(BERT_VOCAB).encode()
        status, code = {
            "org/gated": (401, "GatedRepo"),
            "org/unknown": (401, "RepoNotFound"),
            "org/blocked": (403, ""),
            "org/bert": (200, "") if name == "vocab.txt" else (404, "EntryNotFound"),
        }.get(repository, (404, "EntryNotFound"))
        self.send_response(status)
        headers = {"X-Error-Code": code, "X-Repo-Commit": "0" * 40, "ETag": '"1"'}
        for header, value in (headers | {"Content-Length": len(body)}).items():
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


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("hf:org/gated", "is gated"),
        ("hf:org/unknown", "was not found"),
        ("hf:org/blocked", "status 403"),
        ("hf:org/pictures", "has no tokenizer"),
        ("hf:a/b/../c", "write hf:ORG/NAME"),
        ("hf:", "write hf:ORG/NAME"),
    ],
)
def test_each_refusal_says_which_it_is(mock_hub, spec, cause):
    with pytest.raises(TokwbError, match=f"{spec}.*{cause}"):
        tokwb.load(spec)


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
