"""Files at a URL, through fsspec."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import Any

from tokwb.errors import TokwbError, import_extra
from tokwb.limits import URL_SILENCE_SECONDS

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WEB = ("http://", "https://")
_DOWNLOAD_BYTES = 2**20


def is_url(path: str) -> bool:
    return "://" in path and bool(_URL.match(path))


def without_query(path: str) -> str:
    """The part that ends in the file's name: `https://host/a.gz?download=true` holds gzip."""
    return path.partition("?")[0] if "?" in path and path.lower().startswith(_WEB) else path


def url_chunks(url: str) -> Generator[bytes, None, None]:
    with _explaining(url):
        system, path = _file_system(url)
        # For these, 0 asks for one streamed request, which needs no support for ranges.
        streaming = {"block_size": 0} if url.lower().startswith((*_WEB, "hf://")) else {}
        with system.open(path, "rb", **streaming) as file:
            while chunk := file.read(_DOWNLOAD_BYTES):
                yield chunk


def urls_below(url: str) -> dict[str, str] | None:
    """The files of a folder or a glob, each with its path inside; or None if `url` is one file."""
    if url.lower().startswith(_WEB):  # the web has no folders, and links are not followed
        return None
    with _explaining(url):
        system, path = _file_system(url)
        if "*" in path:
            root = path.partition("*")[0].rpartition("/")[0]
            matches = system.glob(path, detail=True)
            found = [name for name in matches if matches[name]["type"] == "file"]
        elif system.info(path)["type"] == "directory":
            root, found = path.rstrip("/"), system.find(path)
        else:
            return None
        return {system.unstrip_protocol(name): name[len(root) :].lstrip("/") for name in found}


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    settings = {}
    if url.lower().startswith(_WEB):
        aiohttp = import_extra("aiohttp", extra="web", purpose=f"Reading {url}")
        # By default a whole download has five minutes, which a corpus may well outlast.
        silence = URL_SILENCE_SECONDS
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=silence, sock_read=silence)
        settings["client_kwargs"] = {"timeout": timeout, "trust_env": True}
    system, path = fsspec.url_to_fs(url, **settings)
    return system, path


@contextmanager
def _explaining(url: str) -> Iterator[None]:
    try:
        yield
    except (TokwbError, MemoryError):
        raise
    except Exception as error:  # each file system has error classes of its own
        cause = error.__cause__ or error  # to fsspec, a refused connection is a missing file
        if isinstance(cause, FileNotFoundError):
            raise TokwbError(f"cannot read {url}: no such file or folder") from error
        told = error if isinstance(error, ImportError) else cause  # which names what to install
        words = " ".join(str(told).split()).rstrip(".") or type(told).__name__
        raise TokwbError(f"cannot read {url}: {words}") from error
