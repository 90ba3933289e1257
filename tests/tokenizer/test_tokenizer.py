"""What holds for every lossless tokenizer of ours."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import twins
from hypothesis import given, strategies as st
from twins import any_text, awkward_text

import tokwb
from tokwb import TokwbError
from tokwb.text.rules import TextRules

EXACT_TEXTS = [
    *["a  b\tc\r\n", " ox", "ox ", " ", "", "bar \u2581\u2582 chart", "snake_case \\_"],
    *["x\u00b2 \ufb01n", "e\u0301", "a\u200cb", "a\x00b", "<unk> <s> <0x41>", "ᚠᚢᚦ 𐀀"],
]


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def tokenizer(request, prose, scripts):
    texts = (prose.read_text("utf-8") + scripts.read_text("utf-8")).splitlines()
    return tokwb.train_from_texts(texts, algo=request.param, vocab=900, bos="<s>", eos="</s>")


@pytest.mark.parametrize("text", EXACT_TEXTS)
def test_text_comes_back_exactly(tokenizer, text):
    assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.decode_pieces(" ".join(tokenizer.segment(text)).split()) == text
    assert not {0, 1, 2} & set(tokenizer.encode(text))


@given(awkward_text | any_text, st.booleans(), st.booleans())
def test_any_text_comes_back_from_ids_and_from_shown_pieces(tokenizer, text, space, special):
    ids = tokenizer.encode(text, prefix_space=space, allow_special=special)
    shown = " ".join(tokenizer.segment(text, prefix_space=space, allow_special=special))
    assert tokenizer.decode(ids, prefix_space=space) == text
    assert tokenizer.decode_pieces(shown.split(), prefix_space=space) == text
    assert shown.isprintable()


piece_scores = st.dictionaries(
    st.text("ab é", min_size=1, max_size=4), st.integers(-4, -1).map(float), min_size=1
)


@given(piece_scores, st.text("aab é語", max_size=11))
def test_viterbi_equals_listing_every_segmentation_of_the_uncut_text(scores, text):
    ids = twins.small_unigram(scores).encode(text, prefix_space=False)
    assert ids == twins.encode_by_listing(text, scores)


def test_the_first_space(tokenizer):
    assert tokenizer.encode("") == []
    assert tokenizer.encode(" ox") != tokenizer.encode("ox")
    assert tokenizer.encode(" the", prefix_space=False) == tokenizer.encode("the")
    assert tokenizer.segment("the\nthe")[:2] == ["_the", "\\n"]
    assert not tokenizer.segment("the\nthe")[2].startswith("_")


def test_ids_are_laid_out_by_kind(tokenizer):
    assert twins.pieces_of(tokenizer)[:4] == ["<unk>", "<s>", "</s>", "<0x00>"]
    assert [tokenizer.piece(id_) for id_ in (258, 259, 262)] == ["<0xFF>", "\t", " "]
    assert tokenizer.special_tokens == {"<s>": 1, "</s>": 2}
    assert (tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id) == (1, 2, None)
    assert tokenizer.piece_bytes(258) == b"\xff"
    assert tokenizer.piece(tokenizer.id_of(" the")) == " the"
    assert tokenizer.id_of("_the") is None


def test_special_tokens(tokenizer):
    a, b = tokenizer.encode("a"), tokenizer.encode("b")
    assert tokenizer.encode("a<s>b", allow_special=True) == [*a, 1, *b]
    assert tokenizer.encode("a", bos=True, eos=True) == [1, *a, 2]
    assert tokenizer.decode([1, *a, 2]) == "<s>a</s>"
    assert tokenizer.decode([1, *a, 2], skip_special=True) == "a"
    for text in ["a<s>b", "a<s> b", "<s></s> "]:
        assert tokenizer.decode(tokenizer.encode(text, allow_special=True)) == text
    with pytest.raises(TokwbError, match="no bos token"):
        tokwb.encode("a", bos=True)


def test_bytes_of_one_character_share_its_span(tokenizer):
    assert tokenizer.segment("ᚠ the") == ["_", "<0xE1>", "<0x9A>", "<0xA0>", "_the"]
    assert tokenizer.spans("ᚠ the") == [(0, 0), (0, 1), (0, 1), (0, 1), (1, 5)]
    assert tokenizer.spans("the<s>the", allow_special=True, eos=True) == [
        *[(0, 3), (3, 6), (6, 9), (9, 9)]
    ]


@given(awkward_text)
def test_spans_cover_the_text_in_order(tokenizer, text):
    spans = tokenizer.spans(text)
    assert len(spans) == len(tokenizer.encode(text))
    assert spans == sorted(spans)
    assert "".join(text[start:end] for start, end in dict.fromkeys(spans)) == text


def test_spans_are_on_the_callers_text_when_the_model_normalises():
    pieces = {" ": -1.0, "f": -1.0, "i": -1.0, "é": -1.0, "각": -1.0}
    rules = TextRules(normalize="nfkc", lowercase=True)
    scores = (0.0,) * twins.FIRST_TEXT_ID + tuple(pieces.values())
    tokenizer = twins.small_tokenizer("unigram", list(pieces), scores=scores, rules=rules)
    text = "ﬁE\u0301\u1100\u1161\u11a8"
    assert tokenizer.segment(text) == ["_", "f", "i", "é", "각"]
    assert tokenizer.spans(text) == [(0, 0), (0, 1), (0, 1), (1, 3), (3, 6)]
    assert tokenizer.encode_batch([text]) == [tokenizer.encode(text)]


@given(st.lists(st.integers(0, 899) | st.integers(0, 262)), st.booleans(), st.booleans())
def test_a_stream_gives_what_decoding_at_once_gives(tokenizer, ids, skip_special, prefix_space):
    settings = {"skip_special": skip_special, "prefix_space": prefix_space}
    stream = tokenizer.stream_decoder(**settings)
    assert "".join([*map(stream.push, ids), stream.flush()]) == tokenizer.decode(ids, **settings)


@pytest.mark.parametrize("bad", [-1, 900, 2**70, 1.5, "7", None])
def test_a_bad_id_is_named(tokenizer, bad):
    for use in (lambda id_: tokenizer.decode([5, id_]), tokenizer.piece):
        with pytest.raises(TokwbError, match=str(bad)):
            use(bad)
    with pytest.raises(TokwbError, match=str(bad)):
        tokenizer.stream_decoder().push(bad)


def test_ids_that_end_inside_a_character(tokenizer):
    assert tokenizer.decode(tokenizer.encode("theᚠ")[:-1]) == "the\ufffd"


def test_what_is_not_text_is_refused_by_place(tokenizer):
    for use in (tokenizer.encode, tokenizer.segment, tokenizer.spans):
        with pytest.raises(TokwbError, match="U\\+D800, at position 2"):
            use("ab\ud800")
        with pytest.raises(TokwbError, match="must be a string, not bytes"):
            use(b"ab")
    for use in (tokenizer.encode_batch, tokenizer.encode_flat):
        with pytest.raises(TokwbError, match=r"text 1 .* position 0"):
            use(["a", "\ud800"])
        with pytest.raises(TokwbError, match="text 1 must be a string"):
            use(["a", None])
        with pytest.raises(TokwbError, match="one string"):
            use("ab")


@pytest.mark.parametrize("threads", [1, 3])
def test_batches_equal_single_calls(tokenizer, prose, scripts, threads):
    texts = ["", *(prose.read_text("utf-8") + scripts.read_text("utf-8")).split("\n")] * 150
    expected = list(map(tokenizer.encode, texts))
    assert tokenizer.encode_batch(iter(texts), threads=threads) == expected
    ids, offsets = tokenizer.encode_flat(texts, threads=threads)
    assert (ids.dtype, offsets.dtype) == (np.int32, np.int64)
    assert [part.tolist() for part in np.split(ids, offsets[1:-1])] == expected
    assert (offsets[0], offsets[-1]) == (0, len(ids))
    assert tokenizer.decode(ids[offsets[1] : offsets[2]]) == texts[1]


def test_empty_batches(tokenizer):
    assert tokenizer.encode_batch([]) == []
    assert [part.tolist() for part in tokenizer.encode_flat([])] == [[], [0]]
    assert [part.tolist() for part in tokenizer.encode_flat([""])] == [[], [0, 0]]


@pytest.mark.parametrize("algo", ["bpe", "unigram"])
@pytest.mark.parametrize("letter", ["a", " "])
def test_a_million_of_one_character(algo, letter):
    """Quadratic work would not finish."""
    text = letter * 1_000_000
    with pytest.warns(tokwb.TokwbWarning):
        tokenizer = tokwb.train_from_texts([text], algo=algo, vocab=1000)
    ids = tokenizer.encode(text)
    assert len(ids) < len(text) / 10
    assert tokenizer.decode(ids) == text


def test_eight_threads_share_one_tokenizer(tokenizer, prose):
    texts = [prose.read_text("utf-8")[start:] * 3 for start in range(400)]
    fresh = pickle.loads(pickle.dumps(tokenizer))
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(fresh.encode, texts)) == list(map(tokenizer.encode, texts))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_tokenizer_works_in_a_child_process(prose, method):
    texts = prose.read_text("utf-8").splitlines() * 100
    bundled = tokwb.load("en-unigram-20k")
    expected = bundled.encode_batch(texts, threads=2)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(bundled.encode_batch, [texts], {"threads": 2}) == expected
        assert pool.map(tokwb.encode, texts[:30]) == expected[:30]  # inherited, under fork
