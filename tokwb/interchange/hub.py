"""`hf:ORG/NAME`: a tokenizer's files from the Hugging Face hub, through its client and cache."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from huggingface_hub import (
    _CACHED_NO_EXIST,
    errors,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.utils.tqdm import disable_progress_bars

from tokwb.errors import TokwbError
from tokwb.formats.folders import CONFIG_FILE, MODEL_FILES
from tokwb.reference.libraries import hushed


def download(repository: str) -> str:
    """The path of the repository's tokenizer, with its settings beside it if it has any."""
    with _named_errors(repository), hushed(), disable_progress_bars():
        path = next(filter(None, (_fetch(repository, name) for name in MODEL_FILES)), None)
        if path is None:
            raise TokwbError(f"hf:{repository} has no tokenizer: none of {', '.join(MODEL_FILES)}")
        try:
            _fetch(repository, CONFIG_FILE)
        except Exception:
            if path.endswith(".txt"):  # only here do the settings decide the ids
                raise
    return path


def _fetch(repository: str, name: str) -> str | None:
    """The file's path, or None if the repository has no such file."""
    cached = try_to_load_from_cache(repository, name)
    if cached is _CACHED_NO_EXIST:
        return None
    if cached is None:
        # With no network a download tries again for half a minute, while this fails at once.
        with suppress(errors.HfHubHTTPError):
            get_hf_file_metadata(hf_hub_url(repository, name))
    try:
        return hf_hub_download(repository, name)
    except errors.RemoteEntryNotFoundError:
        return None


@contextmanager
def _named_errors(repository: str) -> Iterator[None]:
    spec = f"hf:{repository}"
    try:
        yield
    except errors.HFValidationError:
        raise TokwbError(f"{spec} is not a name that the hub allows; write hf:ORG/NAME") from None
    except errors.GatedRepoError:
        raise TokwbError(
            f"{spec} is gated: accept its terms on its page of the hub, then run 'hf auth login'"
        ) from None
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
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return (
        f"no network connection to the hub ({error.__cause__ or error}), and the model is not in "
        "the cache; connect, or give the path of a copy"
    )
