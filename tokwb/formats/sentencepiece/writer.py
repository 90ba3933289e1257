"""Our BPE and unigram vocabularies as a sentencepiece `.model`."""

from functools import partial

from tokwb.algorithms.table import algorithm_of
from tokwb.errors import TokwbError
from tokwb.formats import foreign
from tokwb.formats.foreign import SPACE_MARK, SPACE_MARK_LIMIT, Limit, stored_file
from tokwb.formats.huggingface.document import check_distinct, tokens_of
from tokwb.formats.sentencepiece.normalizer import normalizer_limits, write_normalizer
from tokwb.formats.sentencepiece.reader import TYPE_OF_KIND, PieceType, schema
from tokwb.formats.sentencepiece.tokenizer import SentencePieceTokenizer
from tokwb.formats.table import Export, Request
from tokwb.formats.verification import imported
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import ROLES, Kind, Vocabulary


def write(request: Request) -> Export:
    content, limits = _published(request.source) or _converted(request.source)
    loaded = SentencePieceTokenizer(content, request.path)
    encode = partial(foreign.reference_ids, loaded, threads=request.threads)
    return Export({request.path: content}, encode, limits)


def _published(source: Tokenizer) -> tuple[bytes, list[Limit]] | None:
    """The source's own `.model`, or one beside its tokenizer.json with a piece for every id."""
    if own := stored_file(source, "sentencepiece"):
        return own, []
    if not stored_file(source, "tokenizer.json"):
        return None
    from tokwb.formats.sentencepiece.editor import models_beside

    statement = (
        "This is the folder's own .model. As there, sentencepiece and tokenizers may give other "
        "ids to a space that starts a text or follows another."
    )
    spaces = Limit(statement, lambda mismatch: "  " in f" {mismatch.text}")
    for model in models_beside(source).values():  # type: ignore[arg-type]
        if len(model.pieces) == source.vocab_size:
            return model.SerializeToString(), [spaces, SPACE_MARK_LIMIT]
    return None


def _converted(source: Tokenizer) -> tuple[bytes, list[Limit]]:
    algorithm = algorithm_of(source.algo)
    if not algorithm.sentencepiece_model or source.vocabulary.rules.byte_level:
        kind = "byte-level BPE" if algorithm.sentencepiece_model else algorithm.title
        raise TokwbError(f"a .model cannot hold {kind}; use tokenizer.json")
    vocabulary, inherited = imported(source)
    # A source that also reads U+2581 as a space loses nothing.
    limits = [] if SPACE_MARK_LIMIT in inherited else [SPACE_MARK_LIMIT]
    limits += normalizer_limits(vocabulary.rules) + foreign.rounding_limits(vocabulary)
    return serialize(vocabulary), limits


def serialize(vocabulary: Vocabulary) -> bytes:
    if vocabulary.kinds.count(Kind.UNKNOWN) != 1:
        raise TokwbError("a .model needs exactly one unknown token")
    if vocabulary.metaspace:
        raise TokwbError(
            "it adds no space before a text that starts with one (Metaspace), and sentencepiece "
            "always does; use tokenizer.json"
        )
    tokens = _tokens(vocabulary)
    model = schema.ModelProto()
    for token, score, kind in zip(tokens, scores_of(vocabulary), vocabulary.kinds, strict=True):
        model.pieces.add(piece=token, score=score, type=TYPE_OF_KIND[kind])
    for id_ in vocabulary.added:
        model.pieces[id_].type, model.pieces[id_].score = PieceType.USER_DEFINED, 0
    spec = model.trainer_spec
    spec.model_type = schema.TrainerSpec.ModelType.Value(
        algorithm_of(vocabulary.algo).sentencepiece_model
    )
    spec.vocab_size = len(vocabulary)
    spec.byte_fallback = True
    if "library" not in vocabulary.origin:  # growing it will need the limits that it was trained by
        spec.split_digits, spec.allow_whitespace_only_pieces = vocabulary.rules.split_digits, True
    ids = {"unk": vocabulary.kinds.index(Kind.UNKNOWN), **vocabulary.roles}
    for role in ("unk", *ROLES):
        setattr(spec, f"{role}_id", ids.get(role, -1))
        # A role is looked up by its spelling, and an empty one stands for `<s>` and its like.
        setattr(spec, f"{role}_piece", tokens[ids[role]] if role in ids else f"<no {role}>")
    write_normalizer(model.normalizer_spec, vocabulary.rules)
    content: bytes = model.SerializeToString()
    return content


def _tokens(vocabulary: Vocabulary) -> list[str]:
    tokens = tokens_of(vocabulary)
    for id_, kind in enumerate(vocabulary.kinds):
        if kind is Kind.TEXT:
            if "\0" in tokens[id_] or SPACE_MARK in tokens[id_]:
                raise TokwbError(f"piece {id_} holds NUL or U+2581, which a .model cannot")
            tokens[id_] = tokens[id_].replace(" ", SPACE_MARK)
    return check_distinct(tokens)


def scores_of(vocabulary: Vocabulary) -> list[float]:
    """A BPE piece scores minus the place of its first merge; a character is below them all."""
    if vocabulary.scores:
        return list(vocabulary.scores)
    ranks = dict.fromkeys(merge.rank for merge in vocabulary.merges)
    places = {rank: place for place, rank in enumerate(ranks)}
    scores = [float(-len(places)) if kind is Kind.TEXT else 0.0 for kind in vocabulary.kinds]
    for merge in reversed(vocabulary.merges):
        scores[merge.result] = float(-places[merge.rank])
    return scores
