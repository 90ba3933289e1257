"""`hf:ORG/NAME`: a tokenizer's files from the Hugging Face hub, through its client and cache."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from huggingface_hub import HfApi, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.utils.tqdm import disable_progress_bars

from tokwb.errors import TokwbError
from tokwb.formats.folder_settings import NETWORK_CONFIG_FILE, SETTINGS_FILES, TEMPLATE_FOLDER
from tokwb.interchange.table import usual_names, vocabulary_files
from tokwb.reference.libraries import hushed

_PLACE = re.compile(
    r"(?P<repository>[^/@]+(/[^/@]+)?)(@(?P<early>refs/\w+/[^/@]+|[^/@]+))?"
    r"(/(?P<subfolder>[^@]*?))?/?(@(?P<late>[^@]+))?"
)
_HOW_TO_WRITE = "write hf:ORG/NAME, hf:ORG/NAME@REVISION or hf:ORG/NAME/SUBFOLDER"


class Place(NamedTuple):
    repository: str
    revision: str | None
    prefix: str
    """The subfolder with its slash, or nothing."""


def parse_place(spec: str) -> Place:
    """`ORG/NAME`, with a `/SUBFOLDER` and an `@REVISION` in either order."""
    match = _PLACE.fullmatch(spec)
    parts = (match["subfolder"] or "").split("/") if match else []
    if not match or (match["early"] and match["late"]) or {".", ".."} & set(parts):
        raise TokwbError(f"hf:{spec} is not a name that the hub allows; {_HOW_TO_WRITE}")
    prefix = "".join(f"{part}/" for part in parts if part)
    return Place(match["repository"], match["early"] or match["late"], prefix)


def download(spec: str) -> str:
    """The folder in the client's cache that holds the tokenizer's files and its settings."""
    place = parse_place(spec)
    with _named_errors(f"hf:{spec}"), hushed(), disable_progress_bars():
        names = [*vocabulary_files(), *SETTINGS_FILES, NETWORK_CONFIG_FILE]
        unreachable = _fault_in_reaching(place)
        if not unreachable:
            names = _listed(place, names)
        with ThreadPoolExecutor(8) as pool:
            paths = pool.map(partial(_fetch, place, bool(unreachable)), names)
            found = {name: path for name, path in zip(names, paths, strict=True) if path}
        for name in usual_names():
            if name in found:
                return os.path.dirname(found[name])
        raise unreachable or TokwbError(
            f"hf:{spec} has no tokenizer: none of {', '.join(usual_names())}"
        )


@contextmanager
def fetching(spec: str) -> Iterator[Callable[[str], str | None]]:
    """A function that adds a file to `download`'s folder, and gives its path, if it exists."""
    place = parse_place(spec)
    with _named_errors(f"hf:{spec}"), hushed():
        yield partial(_fetch, place, _fault_in_reaching(place) is not None)


def _fault_in_reaching(place: Place) -> Exception | None:
    """Why only the cache can answer. A download would try again for half a minute first."""
    url = hf_hub_url(place.repository, place.prefix + usual_names()[0], revision=place.revision)
    try:
        get_hf_file_metadata(url)
    except Exception as error:
        return None if _is_absent_file(error) else error
    return None


def _is_absent_file(error: BaseException | None) -> bool:
    """The hub says what it lacks. A mirror may answer with a bare 404."""
    if type(error) is errors.HfHubHTTPError:
        return error.response.status_code == 404
    return isinstance(error, errors.RemoteEntryNotFoundError)


def _listed(place: Place, names: list[str]) -> list[str]:
    """Those of `names` that exist, and the named chat templates; all, if no list can be had."""
    try:
        listed = HfApi().list_repo_files(place.repository, revision=place.revision)
    except (errors.HfHubHTTPError, ValueError):
        return names
    inside = [path.removeprefix(place.prefix) for path in listed if path.startswith(place.prefix)]
    template = re.compile(rf"{TEMPLATE_FOLDER}/[\w.-]+\.jinja")
    return [name for name in inside if name in names or template.fullmatch(name)]


def _fetch(place: Place, from_cache: bool, name: str) -> str | None:
    """The file's path, or None if there is no such file."""
    try:
        return hf_hub_download(
            place.repository,
            place.prefix + name,
            revision=place.revision,
            local_files_only=from_cache,
        )
    except errors.EntryNotFoundError as error:
        if from_cache or _is_absent_file(error) or _is_absent_file(error.__cause__):
            return None
        raise


@contextmanager
def _named_errors(spec: str) -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError:
        raise TokwbError(f"{spec} is not a name that the hub allows; {_HOW_TO_WRITE}") from None
    except errors.GatedRepoError:
        raise TokwbError(
            f"{spec} is gated: accept its terms on its page of the hub, then run 'hf auth login'"
        ) from None
    except errors.RevisionNotFoundError:
        raise TokwbError(f"{spec}: the repository has no such branch, tag or commit") from None
    except errors.RepositoryNotFoundError:
        raise TokwbError(
            f"{spec} was not found on the hub: check the name, or if the model is private, "
            "run 'hf auth login'"
        ) from None
    except TokwbError:
        raise
    except Exception as error:  # the client passes on the errors of whichever HTTP library it uses
        raise TokwbError(f"cannot download {spec}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    for link in (error, error.__cause__):
        if isinstance(link, errors.HfHubHTTPError):
            return (
                f"the hub answered with status {link.response.status_code}; "
                "check the name and your access to the model, or try again later"
            )
        if isinstance(link, errors.OfflineModeIsEnabled):
            return "it is not in the cache, and HF_HUB_OFFLINE forbids the network; unset that"
        kinds = {kind.__name__ for kind in type(link).__mro__}
        if kinds & {"TransportError", "ConnectionError", "TimeoutError"}:
            return (
                f"no network connection to the hub ({link}), and the model is not in the cache; "
                "connect, or give the path of a copy"
            )
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"huggingface-hub failed with {type(error).__name__}: {error}; try its latest release"
