"""The examples that the algorithm pages work by hand, against the trainers."""

import math
import re

import pytest
from places import ROOT
from small_lattices import lattice_of
from twins import all_splits

import tokwb
from tokwb.algorithms.unigram.objectives import OBJECTIVES, pruning_losses
from tokwb.algorithms.unigram.trainer import e_step, m_step

BPE, UNIGRAM = ((ROOT / "docs" / name).read_text("utf-8") for name in ("bpe.md", "unigram.md"))
TEXT = re.search(r"Take the text `(.*?)`", BPE)[1]
CORPUS = {"ing": 10, "in": 4}


def table(page, header):
    """The cells of the table that starts with `header`, without their backticks."""
    lines = page[page.index(header) :].partition("\n\n")[0].replace("`", "").splitlines()
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines[2:]]


def test_the_merges_of_bpe():
    trace = tokwb.trace(TEXT, algo="bpe", steps=4)
    assert table(BPE, "| Merge |") == [
        [
            str(number),
            *(" ".join(word.pieces) for word in step.words),
            str(sum(word.count * len(word.pieces) for word in step.words)),
            ", ".join(f"{pair.left} {pair.right} {pair.count}" for pair in step.pairs[:3]),
        ]
        for number, step in enumerate(trace.steps, 1)
    ]
    model = tokwb.train_from_texts([TEXT], algo="bpe", vocab=trace.vocab)
    assert f"to `{' '.join(model.segment('sling'))}`." in BPE


def test_the_gains_of_wordpiece():
    [step] = tokwb.trace(TEXT, algo="wordpiece", steps=1).steps
    assert table(BPE, "| Pair | Places |") == [
        [f"{pair.left} {pair.right}", str(pair.count), f"{pair.gain:.2f}"]
        for pair in step.pairs[:4]
    ]


@pytest.fixture
def model():
    return {row[0]: float(row[1]) for row in table(UNIGRAM, "| Piece | Probability |")}


def weighed_splits(word, model):
    return {" ".join(split): math.prod(map(model.get, split)) for split in all_splits(word, model)}


def test_the_splits_of_the_e_step(model):
    rows = []
    for word, count in CORPUS.items():
        splits = weighed_splits(word, model)
        for split, probability in splits.items():
            share = probability / sum(splits.values())
            rows.append([word, split, f"{probability:.3f}", f"{share:.1%}", f"{count * share:.2f}"])
    assert sorted(table(UNIGRAM, "| Word | Split |")) == sorted(rows)


def test_the_round_of_em_and_its_losses(model):
    lattice, pieces, probabilities = lattice_of(CORPUS, model)
    expected = e_step(lattice, probabilities)
    better = m_step(expected, OBJECTIVES["likelihood"])
    losses = pruning_losses(lattice, expected, better)
    assert sorted(table(UNIGRAM, "| Piece | Probability |")) == sorted(
        [piece, str(model[piece]), f"{count:.2f}", f"{new:.4f}", f"{loss:.2f}" * (len(piece) > 1)]
        for piece, count, new, loss in zip(pieces, expected, better, losses, strict=True)
    )
    assert f"come to {expected.sum():.2f}" in UNIGRAM
    for stage in (model, dict(zip(pieces, better, strict=True))):
        masses = {word: sum(weighed_splits(word, stage).values()) for word in CORPUS}
        assert f"{sum(n * math.log(masses[word]) for word, n in CORPUS.items()):.2f}." in UNIGRAM
