"""Our kernels take over from `tokenizers` after enough text, and no id changes."""

import numpy as np
import pytest
import regex
import tokenizers
from tokenizers import Regex, models, normalizers, pre_tokenizers as cutters, trainers

import tokwb
from tokwb.interchange.agreement import AWKWARD_TEXTS
from tokwb.reference import takeover
from tokwb.reference.foreign import reference_ids
from tokwb.text.character_sets import PATTERN_SETS, assigned_planes
from tokwb.text.patterns import NAMED_PATTERNS

# A letter and a mark that are newer than the library's tables, and what NFC changes.
LATELY_ADDED = ["a\U00010940b 1", "a\u0897\u0323b", "e\u0301 \u212b <tool> a<tool>b"]


def byte_level(*steps, pattern=None, nfc=False, **model):
    library = tokenizers.Tokenizer(models.BPE(**model))
    if pattern:
        steps = [cutters.Split(Regex(NAMED_PATTERNS[pattern]), "isolated")]
    spell = cutters.ByteLevel(add_prefix_space=False, use_regex=not pattern)
    library.pre_tokenizer = cutters.Sequence([*steps, spell])
    if nfc:
        library.normalizer = normalizers.NFC()
    alphabet = cutters.ByteLevel.alphabet()
    return library, trainers.BpeTrainer(vocab_size=600, initial_alphabet=alphabet)


def bert(lowercase):
    library = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
    library.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    library.pre_tokenizer = cutters.BertPreTokenizer()
    return library, trainers.WordPieceTrainer(vocab_size=900, special_tokens=["[UNK]", "[MASK]"])


PIPELINES = {
    "gpt2": byte_level,
    "smollm2": lambda: byte_level(cutters.Digits(individual_digits=True)),
    "llama3": lambda: byte_level(pattern="llama3", ignore_merges=True),
    "qwen": lambda: byte_level(pattern="qwen", nfc=True),
    "cased bert": lambda: bert(False),
    "uncased bert": lambda: bert(True),
}


@pytest.fixture
def lines(prose, scripts):
    return (prose.read_text("utf-8") + scripts.read_text("utf-8")).splitlines()


@pytest.fixture
def loaded(request, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(takeover, "LEAST_CHARACTERS", 0)
    library, trainer = PIPELINES[request.param]()
    library.train_from_iterator(lines, trainer)
    if request.param == "qwen":
        library.add_tokens([tokenizers.AddedToken("<tool>", normalized=False)])
    library.save(str(tmp_path / "tokenizer.json"))
    return tokwb.load(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("loaded", list(PIPELINES)[:-1], indirect=True)
def test_the_ids_are_the_librarys_before_and_after(loaded, lines):
    texts = [*LATELY_ADDED, *lines, *AWKWARD_TEXTS, *LATELY_ADDED, "[MASK] [UNK]"]
    expected = reference_ids(loaded, texts, 1)
    assert loaded.encode(texts[0]) == expected[0]
    assert loaded._takeover is None
    assert loaded.encode_batch(texts * 2) == expected * 2
    assert loaded._takeover is not None
    assert list(map(loaded.encode, texts)) == expected
    assert list(map(loaded.encode, np.array(LATELY_ADDED))) == expected[:3]
    assert loaded.encode_batch(np.array(LATELY_ADDED)) == expected[:3]
    ids, offsets = loaded.encode_flat(texts)
    assert [ids[offsets[at] : offsets[at + 1]].tolist() for at in range(len(texts))] == expected
    with pytest.raises(tokwb.TokwbError, match="text 1 has a lone surrogate"):
        loaded.encode_flat(["a", "\ud800"])
    with pytest.raises(tokwb.TokwbError, match="must be a string, not int"):
        loaded.encode(3)


@pytest.mark.parametrize("loaded", ["uncased bert"], indirect=True)
def test_a_pipeline_that_we_cannot_run_stays_with_its_library(loaded, lines):
    loaded.encode_batch(lines * 3)
    assert loaded._takeover is None


def settled_characters():
    left = takeover._unsettled()
    return "".join(c for _, plane in assigned_planes() for c in plane if not left[ord(c)])


def test_every_settled_character_is_in_the_same_sets_for_the_library():
    characters = settled_characters()
    assert set("\xa0é語Жकि😀🫠") <= set(characters)
    for members in PATTERN_SETS:
        others = cutters.Split(Regex(members), "removed").pre_tokenize_str(characters)
        assert "".join(run for run, _ in others) == regex.sub(members, "", characters)


def test_every_settled_character_normalizes_alike():
    from unicodedata import normalize

    text = "".join(f"a{character}\u0323" for character in settled_characters())
    assert normalizers.NFC().normalize_str(text) == normalize("NFC", text)
