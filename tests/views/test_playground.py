"""The playground's server and command. test_playground_page.py has the page in a browser."""

import json
import signal
import stat
import webbrowser
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from toy_models import longest

import tokwb
from tokwb.limits import MAX_PLAYGROUND_CHARACTERS


def request(url, body=None, host=None):
    """The status, headers and content of the answer."""
    address = urlsplit(url)
    connection = HTTPConnection(address.netloc)
    headers = {"Host": host or address.netloc}
    connection.request("GET" if body is None else "POST", address.path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.headers, response.read()


def ask(served, question, **values):
    return json.loads(request(served.url + question, json.dumps(values))[2])


@pytest.fixture(scope="module")
def served():
    models = [longest(" ab"), "en-bpe-20k"]
    with tokwb.playground(models=models, browser=False) as served:
        yield served


@pytest.mark.parametrize(
    ("resource", "body"), [("", None), ("playground.js", None), ("models", "{}")]
)
def test_it_answers_only_to_its_host_and_its_secret(served, resource, body):
    address = urlsplit(served.url)
    assert address.hostname == "127.0.0.1"
    for host in (address.netloc, "localhost:9000"):
        assert request(served.url + resource, body, host)[0] == 200
    for host in ("example.invalid", f"localhost.example.invalid:{address.port}"):
        assert request(served.url + resource, body, host)[0] == 403
    for path in ("/", address.path[:-2] + "/", address.path[:-1] + "x/"):
        status, _, content = request(f"http://{address.netloc}{path}{resource}", body)
        assert status == 403
        assert address.path.strip("/").encode() not in content


@pytest.mark.parametrize(
    ("resource", "body"), [("base.html", None), ("../pages.py", None), ("_about", "{}")]
)
def test_nothing_else_is_served(served, resource, body):
    assert request(served.url + resource, body)[0] == 403


def test_the_policy_allows_nothing_from_elsewhere(served):
    policy = request(served.url)[1]["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert not any(word in policy for word in ("unsafe", "*", "http"))


def test_rows_are_those_of_compare(served):
    text = "furiously 猫"
    [row] = ask(served, "compare", names=["en-bpe-20k"], text=text)["rows"]
    [expected] = tokwb.compare(text, models="en-bpe-20k").models
    assert (tuple(row["pieces"]), tuple(row["ids"])) == (expected.pieces, expected.ids)
    assert bytes.fromhex("".join(row["bytes"])) == b" " + text.encode()


@pytest.mark.parametrize("body", ["", "[]", '{"text": 1}', '{"names": ["none"], "text": ""}'])
def test_a_malformed_question_gets_an_error(served, body):
    status, _, content = request(served.url + "compare", body)
    assert status == 400
    assert "error" in json.loads(content)


def test_text_up_to_the_limit_and_past_it(served):
    longest_text = "🚲" * MAX_PLAYGROUND_CHARACTERS
    assert "rows" in ask(served, "compare", names=["toy"], text=longest_text)
    for text in (longest_text + "a", longest_text * 20):
        assert "over 20,000 characters" in ask(served, "compare", names=["toy"], text=text)["error"]


def test_a_model_is_added_from_the_current_folder_only(served, tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    longest().save("../outside.tokwb.json")
    for spec in ("../outside.tokwb.json", str(tmp_path / "outside.tokwb.json"), "../missing"):
        assert "outside the folder" in ask(served, "add", spec=spec)["error"]
    for pieces in (["ab"], ["ab", "abc"]):  # trained again, and added again
        longest(*pieces).save("mine.tokwb.json")
        model = ask(served, "add", spec="mine.tokwb.json")["model"]
        assert model["vocab_size"] == longest(*pieces).vocab_size


def test_the_function_opens_a_browser_and_gives_its_port_back(monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with tokwb.playground(models=longest()) as first:
        assert len(opened) == 1
        port = urlsplit(first.url).port
        with pytest.raises(tokwb.TokwbError, match=f"cannot listen on port {port}"):
            tokwb.playground(models=longest(), port=port)
    with tokwb.playground(models=longest(), port=port, browser=False) as second:
        assert urlsplit(second.url).port == port
        assert second.url != first.url
    assert len(opened) == 1


def test_the_browser_gets_the_secret_in_a_private_file_and_not_as_an_argument(monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", opened.append)
    with tokwb.playground(models=longest()) as served:
        [argument] = opened
        assert urlsplit(served.url).path.strip("/") not in argument
        file = Path(url2pathname(urlsplit(argument).path))
        assert served.url in file.read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert not file.exists()


def test_the_command_prints_its_address_and_shows_the_folders_models(start_python, tmp_path):
    longest().save(tmp_path / "mine.tokwb.json")
    process = start_python("-m", "tokwb", "playground", "--no-browser")
    url = process.stdout.readline().decode().strip()
    models = json.loads(request(url + "models", "{}")[2])["models"]
    assert [model["name"] for model in models] == ["en-bpe-20k", "en-unigram-20k", "mine"]
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
