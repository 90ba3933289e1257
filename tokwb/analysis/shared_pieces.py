"""What two vocabularies have in common."""

from dataclasses import dataclass

from tokwb.analysis.models import Models, load_two
from tokwb.api.loading import BUNDLED_MODELS
from tokwb.text.notation import is_found, show
from tokwb.vocabulary import Kind


@dataclass(frozen=True, kw_only=True)
class Overlap:
    """Text pieces only, in the shown notation and in the order of their ids."""

    models: tuple[str, str]
    shared: tuple[str, ...]
    only_first: tuple[str, ...]
    only_second: tuple[str, ...]
    same_ids: int
    """How many of the shared pieces have the same id in both."""
    jaccard: float
    """The shared pieces, as a share of those that either has."""


def overlap(*, models: Models = BUNDLED_MODELS, search: str = "") -> Overlap:
    """Hold two vocabularies against each other, or only their pieces that contain `search`."""
    named = load_two(models)
    first_name, second_name = named
    first, second = (
        {
            shown: id_
            for piece, id_ in tokenizer.vocabulary.ids_of_kind(Kind.TEXT).items()
            if is_found(search, shown := show(piece), piece)
        }
        for tokenizer in named.values()
    )
    shared = tuple(piece for piece in first if piece in second)
    return Overlap(
        models=(first_name, second_name),
        shared=shared,
        only_first=tuple(piece for piece in first if piece not in second),
        only_second=tuple(piece for piece in second if piece not in first),
        same_ids=sum(first[piece] == second[piece] for piece in shared),
        jaccard=len(shared) / max(1, len(first | second)),
    )
