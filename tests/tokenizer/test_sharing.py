"""One tokenizer of each kind, shared by threads and processes, and kept for a long time."""

import multiprocessing
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from foreign_models import LOSSLESS, like_roberta, sentencepiece_model

import tokwb

TRAININGS = {
    "unigram": {"algo": "unigram"},
    "bpe": {"algo": "bpe"},
    "wordpiece": {"algo": "wordpiece"},
    "named pattern": {"algo": "bpe", "byte_level": True},
    "own pattern": {"algo": "bpe", "byte_level": True, "pattern": r" ?\w+"},
}
FOREIGN = ("foreign.model", "foreign.json")
inherited = {}


@pytest.fixture(scope="module")
def models(prose, tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("sharing"), prose.read_text("utf-8").splitlines()
    (folder / "foreign.model").write_bytes(sentencepiece_model(lines, "bpe", **LOSSLESS))
    like_roberta(lines).save(str(folder / "foreign.json"))
    ours = {name: tokwb.train(prose, vocab=500, **options) for name, options in TRAININGS.items()}
    return ours | {name: tokwb.load(folder / name) for name in FOREIGN}


@pytest.fixture(scope="module")
def texts(prose, scripts):
    """Each is long enough for a kernel to release the GIL, and together they make two batches."""
    text = prose.read_text("utf-8") + scripts.read_text("utf-8")
    return [(text * 2)[start : start + 4500] for start in range(0, 3200, 100)]


@pytest.mark.parametrize("name", [*TRAININGS, *FOREIGN])
def test_eight_threads_share_a_tokenizer_from_its_first_use(models, texts, name):
    fresh, together = pickle.loads(pickle.dumps(models[name])), threading.Barrier(8)

    def use(tokenizer, text):
        ids = tokenizer.encode(text)
        return ids, tokenizer.decode(ids), tokenizer.spans(text[:200])

    def work(first):
        together.wait()
        return [use(fresh, text) for text in texts[first::8]]

    alone = [[use(models[name], text) for text in texts[first::8]] for first in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == alone


def encode_with_each(models, texts):
    return {
        name: (tokenizer.encode(texts[0]), tokenizer.encode_batch(texts, threads=2))
        for name, tokenizer in (models or inherited).items()
    }


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_child_process_gets_the_same_ids(models, texts, method):
    """A forked child gets the very objects that the parent has used; the others get pickles."""
    expected = encode_with_each(models, texts)
    inherited.update(models)
    with multiprocessing.get_context(method).Pool(1) as pool:
        answer = pool.apply_async(encode_with_each, [None if method == "fork" else models, texts])
        assert answer.get(timeout=120) == expected


MEMORY_KEPT = """
import os, pickle, sys, tokwb

def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

unigram, bpe, byte_level = pickle.load(sys.stdin.buffer)
for encode in (
    unigram.encode,
    lambda text: bpe.encode_flat([text]),
    lambda text: byte_level.encode_batch([text]),
    tokwb.sampler(unigram, temperature=1).encode,
    tokwb.sampler(bpe, dropout=0.1).encode,
):
    encode("there " * 2000)  # enough to give the word cache its full size
    before = resident()
    encode("there" * 100_000)
    if encode == unigram.encode:
        encode("1 " * 3_000_000)
    print(resident() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_memory_of_a_huge_word_or_text_is_given_back(models, start_python):
    # Without this setting, glibc holds on to large blocks that have been freed.
    child = start_python("-c", MEMORY_KEPT, env={"MALLOC_MMAP_THRESHOLD_": "65536"})
    sent = pickle.dumps([models[name] for name in ("unigram", "bpe", "named pattern")])
    output, errors = child.communicate(sent, timeout=120)
    assert [int(kept) < 5 * 2**20 for kept in output.split()] == [True] * 5, (output, errors)
