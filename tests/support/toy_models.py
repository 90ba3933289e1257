"""Vocabularies small enough for every result to be worked out by hand."""

from hypothesis import strategies as st

from tokwb.text.rules import TextRules
from tokwb.tokenizer.making import make_tokenizer
from tokwb.vocabulary import Kind, Merge, Vocabulary

_RESERVED = [b"<unk>", *(bytes([value]) for value in range(256))]
_RESERVED_KINDS = [Kind.UNKNOWN, *[Kind.BYTE] * 256]


def _toy(algo, name, texts, rules, **fields):
    vocabulary = Vocabulary(
        algo=algo,
        pieces=(*_RESERVED, *(text.encode() for text in texts)),
        kinds=(*_RESERVED_KINDS, *[Kind.TEXT] * len(texts)),
        rules=TextRules(**rules),
        **fields,
    )
    return make_tokenizer(vocabulary, name)


def unigram(scores, name="uni", **rules):
    return _toy("unigram", name, scores, rules, scores=(*[0.0] * 257, *map(float, scores.values())))


def longest(*pieces, name="toy", letters=" abcdefghijklmnopqrstuvwxyz", **rules):
    """A unigram model that takes as few pieces as it can."""
    return unigram(dict.fromkeys([*letters, *pieces], -1), name, **rules)


def bpe(pairs, name="bpe", letters=" abc", extra=(), **rules):
    texts = list(dict.fromkeys([*letters, *(left + right for left, right in pairs), *extra]))
    ids = {text: id_ for id_, text in enumerate(texts, 257)}
    merges = (Merge(rank, ids[a], ids[b], ids[a + b]) for rank, (a, b) in enumerate(pairs))
    return _toy("bpe", name, texts, rules, merges=tuple(merges))


def bert(folder, *tokens):
    """A lower-casing WordPiece model, as `tokenizers` writes and runs it."""
    import tokenizers

    import tokwb

    ids = {token: id_ for id_, token in enumerate(["[UNK]", *tokens])}
    library = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
    library.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=True)
    library.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    library.decoder = tokenizers.decoders.WordPiece()
    library.save(str(folder / "bert.json"))
    return tokwb.load(folder / "bert.json")


@st.composite
def merge_lists(draw):
    pieces, pairs = [*" abc"], []
    for _ in range(draw(st.integers(0, 12))):
        pair = draw(st.sampled_from(pieces)), draw(st.sampled_from(pieces))
        if pair not in pairs and len(joined := "".join(pair)) <= 5:
            pairs.append(pair)
            pieces.append(joined)
    return pairs


# Few different scores, so that ties are common. `é` may be inside a piece without having its own.
score_tables = st.builds(
    lambda letters, more: letters | more,
    st.fixed_dictionaries(dict.fromkeys(" ab", st.integers(-4, -1))),
    st.dictionaries(st.text(" abé", min_size=1, max_size=4), st.integers(-8, -1), max_size=12),
)
