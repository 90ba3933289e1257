"""`tokwb.playground`: `compare` and `explain` as a page, served on this machine.

The page (`templates/playground.*`) posts JSON to the questions of `_Workbench`, and draws the
answers. Any site that the user visits can send requests to a local port, so `_Handler` answers only
those that name this host, against DNS rebinding, and whose path starts with the secret.
"""

import json
import os
import secrets
import threading
import webbrowser
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import asdict
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import Path
from socketserver import ThreadingTCPServer
from tempfile import NamedTemporaryFile
from typing import Any
from warnings import catch_warnings

from tokwb.analysis.comparison import Comparison, compare_named, disputed_tokens, lost_characters
from tokwb.analysis.explanation import explain_within
from tokwb.analysis.models import Models, load_named
from tokwb.errors import TokwbError, TokwbWarning, check_range
from tokwb.formats.huggingface.auto_tokenizer import chat_template
from tokwb.formats.huggingface.settings import chat_templates_of
from tokwb.formats.loading import BUNDLED_MODELS, load
from tokwb.limits import MAX_PLAYGROUND_CHARACTERS, MAX_REQUEST_BYTES
from tokwb.text.chat_templates import Conversation
from tokwb.text.notation import show
from tokwb.tokenizer.protocol import Span, Tokenizer
from tokwb.views.pages import render_page

Json = dict[str, Any]

_LOOPBACK = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; connect-src 'self'; "
    "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
)
_REDIRECT = '<meta http-equiv="refresh" content="0; url={url}"><a href="{url}">tokwb playground</a>'
_FILES = {"playground.css": "text/css", "playground.js": "text/javascript"}
_TOO_LONG = (
    f"the text is over {MAX_PLAYGROUND_CHARACTERS:,} characters, the playground's limit; "
    "give a part of it, or use tokwb diff on the whole"
)


class Playground(AbstractContextManager["Playground"]):
    """A page that other threads serve at `url`, until `close` or the end of a `with` block."""

    def __init__(self, tokenizers: Mapping[str, Tokenizer], port: int = 0) -> None:
        check_range("`port=`", port, 0, 2**16 - 1)
        secret = secrets.token_urlsafe(16)
        handler = partial(_Handler, _Workbench(tokenizers), secret)
        try:
            self._server = _Server((_LOOPBACK, port), handler)
        except OSError as error:
            raise TokwbError(
                f"cannot listen on port {port}: {error.strerror}; leave out `port=` for a free one"
            ) from None
        self.url = f"http://{_LOOPBACK}:{self._server.server_address[1]}/{secret}/"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self._thread.start()
        self._redirects = ExitStack()

    def __repr__(self) -> str:
        return f"<Playground at {self.url}>"

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> None:
        """Show the page in the user's browser, by way of a file that only this user can read.

        Other users can read the browser's command line, so the secret must not be on it.
        """
        with NamedTemporaryFile("w", prefix="tokwb-", suffix=".html", delete=False) as file:
            self._redirects.callback(Path(file.name).unlink, missing_ok=True)
            file.write(_REDIRECT.format(url=self.url))
        webbrowser.open(Path(file.name).as_uri())

    def wait(self) -> None:
        """Block until Ctrl-C, or until another thread calls `close`."""
        while self._thread.is_alive():
            self._thread.join(1)  # without a timeout, Windows would not see Ctrl-C

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        self._redirects.close()


def playground(
    *, models: Models = BUNDLED_MODELS, port: int = 0, browser: bool = True
) -> Playground:
    """Start to serve a page on which `models` split what is typed. Port 0 is any free port."""
    served = Playground(load_named(models), port)
    if browser:
        served.open()
    return served


class _Workbench:
    """The loaded models, and what the page may ask about them."""

    QUESTIONS = ("models", "add", "compare", "explain", "chat")

    def __init__(self, tokenizers: Mapping[str, Tokenizer]) -> None:
        self._tokenizers = dict(tokenizers)
        self._warnings_lock = threading.Lock()  # their filters belong to the whole process

    def models(self) -> Json:
        return {"models": [self._about(name) for name in list(self._tokenizers)]}

    def add(self, spec: str) -> Json:
        """Load a model, or load it anew. The page gets no way to read the rest of the disk."""
        if not Path(os.path.abspath(spec)).is_relative_to(Path.cwd()):
            raise TokwbError(
                f"{spec} is outside the folder in which the playground was started; "
                "start it again with this model"
            )
        self._tokenizers[spec] = load(spec)
        return {"model": self._about(spec)}

    def compare(self, names: list[str], text: str) -> Json:
        _check_length(text)
        tokenizers = {name: self._tokenizers[name] for name in names}
        return {"rows": self._rows(compare_named(text, tokenizers)) if names else []}

    def explain(self, names: list[str], text: str, span: Span) -> Json:
        def reasons(name: str) -> Json:
            catching = catch_warnings(record=True, action="always", category=TokwbWarning)
            with self._warnings_lock, catching as caught:
                explanation = explain_within(text, span, self._tokenizers[name])
            return asdict(explanation) | {"warnings": [str(it.message) for it in caught]}

        _check_length(text)
        return _each_model(names, reasons)

    def chat(self, names: list[str], messages: list[Json], generation_prompt: bool) -> Json:
        def rendered(name: str) -> Json:
            tokenizer = self._tokenizers[name]
            if not chat_templates_of(tokenizer.vocabulary):
                raise TokwbError("This model has no chat template.")
            template = chat_template(tokenizer)
            text = template.render(Conversation(messages), generation_prompt=generation_prompt)
            _check_length(text)
            return self._rows(compare_named(text, {name: tokenizer}, allow_special=True))[0]

        return _each_model(names, rendered)

    def _about(self, name: str) -> Json:
        tokenizer = self._tokenizers[name]
        return {"name": name, "algo": tokenizer.algo, "vocab_size": tokenizer.vocab_size}

    def _rows(self, comparison: Comparison) -> list[Json]:
        text = comparison.text
        return [
            {
                **vars(row),  # `asdict` would copy every token
                "text": text,
                "bytes": [self._tokenizers[row.name].piece_bytes(it).hex(" ") for it in row.ids],
                "disputed": disputed,
                "lost": {at: show(text[at].encode()) for at in lost_characters(row, text)},
            }
            for row, disputed in zip(comparison.models, disputed_tokens(comparison), strict=True)
        ]


def _check_length(text: str) -> None:
    if len(text) > MAX_PLAYGROUND_CHARACTERS:
        raise TokwbError(_TOO_LONG)


def _each_model(names: list[str], answer: Callable[[str], Json]) -> Json:
    """A row for each model. One that cannot answer says why, and does not stop the others."""
    rows = []
    for name in names:
        try:
            rows.append(answer(name) | {"name": name})
        except TokwbError as error:
            rows.append({"name": name, "error": str(error)})
    return {"rows": rows}


class _Server(ThreadingTCPServer):
    """Not `ThreadingHTTPServer`, which looks up the machine's name, and can wait long offline."""

    daemon_threads = True
    allow_reuse_address = os.name == "posix"  # on Windows it would let a port be shared


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, workbench: _Workbench, secret: str, *connection: Any) -> None:
        self._workbench, self._secret = workbench, secret
        self._nonce = secrets.token_urlsafe(16)
        self._policy = _POLICY.format(nonce=self._nonce)
        with suppress(ConnectionError):  # the page was closed while it waited
            super().__init__(*connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: there is a request for each key, and it holds the secret."""

    def do_GET(self) -> None:
        name = self._resource()
        if name == "":
            page = render_page("playground.html", policy=self._policy, nonce=self._nonce)
            self._send(HTTPStatus.OK, "text/html", page.encode())
        elif name in _FILES:
            content = files("tokwb.views").joinpath("templates", name).read_bytes()
            self._send(HTTPStatus.OK, _FILES[name], content)
        else:
            self._refuse()

    def do_POST(self) -> None:
        if (question := self._resource()) not in _Workbench.QUESTIONS:
            self._refuse()
            return
        try:
            status, answer = HTTPStatus.OK, getattr(self._workbench, question)(**self._values())
        except TokwbError as error:
            status, answer = HTTPStatus.UNPROCESSABLE_ENTITY, {"error": str(error)}
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            status, answer = HTTPStatus.BAD_REQUEST, {"error": f"cannot answer this: {error!r}"}
        self._send(status, "application/json", json.dumps(answer).encode())

    def _resource(self) -> str | None:
        """What the path names after the secret, or None if the host or the secret is wrong."""
        # Any port will do, so that the page works through `ssh -L`.
        host = self.headers.get("Host", "").partition(":")[0]
        secret, slash, name = self.path.removeprefix("/").partition("/")
        knows_secret = secrets.compare_digest(secret.encode(), self._secret.encode())
        return name if host in (_LOOPBACK, "localhost") and knows_secret and slash else None

    def _values(self) -> Any:
        size = max(0, int(self.headers.get("Content-Length", 0)))
        if size <= MAX_REQUEST_BYTES:
            return json.loads(self.rfile.read(size))
        # A browser that is cut off while it sends does not read the answer.
        while size and (skipped := self.rfile.read(min(size, MAX_REQUEST_BYTES))):
            size -= len(skipped)
        raise TokwbError(_TOO_LONG)

    def _refuse(self) -> None:
        advice = b"Open the whole address that tokwb playground printed.\n"
        self._send(HTTPStatus.FORBIDDEN, "text/plain", advice)

    def _send(self, status: HTTPStatus, media_type: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Content-Security-Policy", f"{self._policy}; frame-ancestors 'none'")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)
