import pytest
import twins
from hypothesis import given, strategies as st

from tokwb import TokwbError
from tokwb.text.notation import read_shown, show


@pytest.mark.parametrize(
    ("piece", "shown"),
    [
        (b" fur", "_fur"),
        (b"a_b\\", r"a\_b\\"),
        (b"\n\t\r\x1b", r"\n\t\r\u001b"),
        ("\u200b\xa0\ufe0f\U000e0041".encode(), r"\u200b\u00a0\ufe0f\U000e0041"),
        (b"\xe8\xaa", "<0xE8><0xAA>"),
        (b"<0x41> <b>", r"\<0x41>_<b>"),
        ("語\u2581".encode(), "語\u2581"),
    ],
)
def test_the_notation(piece, shown):
    assert show(piece) == shown
    assert read_shown(shown) == piece


@given(st.binary() | twins.awkward_text.map(str.encode))
def test_any_bytes_are_one_visible_word_that_reads_back(piece):
    shown = show(piece)
    assert shown.isprintable()
    assert " " not in shown
    assert read_shown(shown) == piece


@pytest.mark.parametrize("shown", ["\\", r"\q", r"\u12", r"\ud800", r"\udc80", r"\UFFFFFFFF"])
def test_a_bad_escape_is_refused(shown):
    with pytest.raises(TokwbError, match="the escapes are"):
        read_shown(shown)


def test_text_that_spells_a_reserved_token_is_shown_apart_from_it():
    tokenizer = twins.small_unigram({"<unk>": -1.0})
    assert tokenizer.segment("<unk>", prefix_space=False) == [r"\<unk>"]
    assert tokenizer.shown_piece(0) == "<unk>"
