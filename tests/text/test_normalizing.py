"""Long runs of combining marks, which take a path of their own."""

import unicodedata

import pytest
from hypothesis import given, strategies as st

from tokwb.text.normalizing import normalize
from tokwb.text.rules import TextRules

forms = pytest.mark.parametrize("form", ["nfc", "nfkc"])
runs = st.tuples(
    st.text("ae ¨\u0301\u0316\u0323\u0344\u034f\u0f73\u1100\u1161\uff76\uff9e", max_size=4),
    st.sampled_from([1, 100, 300]),
)


@forms
@given(st.lists(runs, max_size=4))
def test_the_result_is_that_of_unicodedata(form, runs):
    text = "".join(run * times for run, times in runs)
    assert normalize(text, TextRules(normalize=form)) == unicodedata.normalize(form.upper(), text)


@forms
def test_a_million_marks_out_of_order(form):
    """Quadratic work would not finish."""
    ordered = "x" + "\u0316" * 500_000 + "\u0301" * 500_000
    assert normalize("x" + "\u0301\u0316" * 500_000, TextRules(normalize=form)) == ordered
