"""Slow, obvious versions of the kernels, and small vocabularies to try them on."""

import unicodedata
from collections import Counter
from itertools import pairwise

from hypothesis import strategies as st

from tokwb.tokenizer.making import make_tokenizer
from tokwb.vocabulary import Kind, Merge, Vocabulary

FIRST_TEXT_ID = 257

any_text = st.text(st.characters(codec="utf-8"))
awkward_text = st.lists(
    st.sampled_from(
        [*"ab  \t\n\r_\\<>12.,é語😀\x00\x1b\x85\u0301\u200d\u2028\u2581\ufeff٢", "<s>", "<0x41>"]
    )
    | st.characters(codec="utf-8")
).map("".join)


def class_of(character):
    if character in "\u200c\u200d":
        return "joiner"
    if character.isspace() and character not in "\x1c\x1d\x1e\x1f":
        return "white"
    return {"L": "letter", "N": "digit", "M": "mark"}.get(
        unicodedata.category(character)[0], "other"
    )


def words_of(text, split_digits=False):
    """The word rule, a position at a time."""
    classes = list(map(class_of, text))
    carried = []  # a mark counts as the letter or digit that it sits on
    for kind in classes:
        on_letter_or_digit = carried and carried[-1] in ("letter", "digit")
        carried.append(kind if kind != "mark" else carried[-1] if on_letter_or_digit else "other")

    def cuts_before(at):
        before, here = carried[at - 1], classes[at]
        if text[at - 1] == " " and here != "white":
            return False
        leads_a_word = text[at] == " " and classes[at + 1 : at + 2] not in ([], ["white"])
        if leads_a_word or (split_digits and here == "digit"):
            return True
        return before not in (here, "joiner") and here not in ("mark", "joiner")

    cuts = [0, *filter(cuts_before, range(1, len(text))), len(text)]
    return [text[start:end] for start, end in pairwise(cuts) if start < end]


def count_words(documents, split_digits=False):
    return Counter(
        word for text in documents if text for word in words_of(" " + text, split_digits)
    )


def train_bpe_by_recounting(counts, alphabet, size):
    """The merges as pairs of strings. Every pair is counted afresh for each."""
    number = {symbol: index for index, symbol in enumerate(sorted(alphabet))}
    words = [(list(word), count) for word, count in counts.items()]
    merges = []
    while len(merges) < size:
        pairs = Counter()
        for symbols, count in words:
            for pair in pairwise(symbols):
                if pair[0] in number and pair[1] in number:
                    pairs[pair] += count
        if not pairs:
            break
        best = min(pairs, key=lambda pair: (-pairs[pair], number[pair[0]], number[pair[1]]))
        merges.append(best)
        number["".join(best)] = len(number)
        for symbols, _ in words:
            at = 0
            while at < len(symbols) - 1:
                if tuple(symbols[at : at + 2]) == best:
                    symbols[at : at + 2] = ["".join(best)]
                at += 1
    return merges


def encode_by_merging(text, pieces, ranks):
    """BPE over the whole uncut text. `ranks` maps pairs of strings to their ranks."""
    symbols = list(text)
    while turns := [
        (ranks[pair], at) for at, pair in enumerate(pairwise(symbols)) if pair in ranks
    ]:
        _, at = min(turns)
        symbols[at : at + 2] = [symbols[at] + symbols[at + 1]]
    return ids_of(symbols, pieces)


def all_splits(text, pieces):
    """Every segmentation. A character that is no piece stands for itself."""
    if not text:
        yield []
    for end in range(1, len(text) + 1):
        if end == 1 or text[:end] in pieces:
            yield from ([text[:end], *rest] for rest in all_splits(text[end:], pieces))


def encode_by_listing(text, scores):
    """The best of all segmentations; of equals, that whose last pieces are longest."""
    fallback = min(scores.values()) - 10

    def merit(split):
        return sum(scores.get(piece, fallback) for piece in split), [*map(len, reversed(split))]

    return ids_of(max(all_splits(text, scores), key=merit), list(scores))


def ids_of(symbols, pieces):
    ids = []
    for symbol in symbols:
        if symbol in pieces:
            ids.append(FIRST_TEXT_ID + pieces.index(symbol))
        else:
            ids += [1 + byte for byte in symbol.encode()]
    return ids


def small_tokenizer(algo, pieces, **fields):
    vocabulary = Vocabulary(
        algo=algo,
        pieces=(b"<unk>", *(bytes([value]) for value in range(256)), *map(str.encode, pieces)),
        kinds=(Kind.UNKNOWN, *[Kind.BYTE] * 256, *[Kind.TEXT] * len(pieces)),
        **fields,
    )
    return make_tokenizer(vocabulary, algo)


def small_bpe(pieces, ranks):
    merges = (
        Merge(rank, *ids_of([left, right, left + right], pieces))
        for (left, right), rank in ranks.items()
    )
    return small_tokenizer("bpe", pieces, merges=tuple(sorted(merges)))


def small_unigram(scores):
    all_scores = (0.0,) * FIRST_TEXT_ID + tuple(scores.values())
    return small_tokenizer("unigram", list(scores), scores=all_scores)


def merges_of(tokenizer):
    return [
        (tokenizer.piece(merge.left), tokenizer.piece(merge.right))
        for merge in tokenizer.vocabulary.merges
    ]


def pieces_of(tokenizer):
    return [tokenizer.piece(id_) for id_ in range(tokenizer.vocab_size)]
