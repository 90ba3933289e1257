"""The rows of the benchmark: who is measured on what."""

from dataclasses import dataclass, replace
from itertools import chain, product
from typing import NamedTuple

from jobs import Job, job
from workshop import PYTHON, REFERENCE, TOKENIZERS_1, TOKWB, TRAIN_FLAGS, ours, start_up

SP = "sentencepiece"
ENCODERS = ("fastokens", "gigatoken", "nanotoken", "snaptokens", "splintr", TOKENIZERS_1, "tokie")
"""The peers that read a tokenizer.json."""
LOOPS = {
    "lines": "`encode`, a call per line",
    "flat": "`encode_flat`",
    "ready": "Ready",
    "decode": "`decode`",
}
WORDS = "furiously tricycles"
SHARDS = {
    "megatron": (".idx",),
    "llmc": (".bin", "--header", "llmc", "--shard-tokens", 10**7),
    "validation": (".idx", "--validation", 0.01, "--shard-tokens", 10**7),
}


class Contest(NamedTuple):
    """One line of the table: our figure beside the best of the named peers', if any are named."""

    figure: str
    """`speed`, `seconds`, `peak_mb`, `bytes_per_token` or `ids`."""
    peers: tuple[str, ...] = ()
    is_race: bool = False
    """Whether only peers with the reference's ids count, and slow ones drop out."""


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    ours: Job
    peers: tuple[Job, ...] = ()
    contests: tuple[Contest, ...] = (Contest("seconds"), Contest("peak_mb"))
    place: tuple[str, str, str] | None = None
    """Its text, tokenizer and loop, if it is shown in a table of tokenizers."""

    @property
    def jobs(self):
        return [self.ours, *self.peers]


def speed(*peers):
    return Contest("speed", peers)


def race(*peers, figure="speed"):
    return Contest(figure, peers, is_race=True)


def memory(*peers):
    return Contest("peak_mb", peers)


def same_ids(*peers):
    return Contest("ids", peers)


def training_rows(shop, corpus):
    sp = shop.peer_train(SP, "unigram", corpus)
    gigabpe = shop.peer_train("gigabpe", "byte-level", corpus, slow=False)
    peers_by_kind = {
        "unigram": [sp],
        "compression": [sp],
        "morphology": [sp],
        "balanced": [sp],
        "bpe": [gigabpe, shop.peer_train(SP, "bpe", corpus)],
        "byte-level": [gigabpe, shop.peer_train("tokenizers", "byte-level", corpus)],
        "wordpiece": [shop.peer_train("tokenizers", "wordpiece", corpus)],
    }
    for kind, peers in peers_by_kind.items():
        names = [peer.name for peer in peers]
        title, trained = f"Train {kind}, {corpus.name}", shop.train(kind, corpus)
        trained = replace(trained, slow=kind in ("compression", "morphology", "balanced"))
        yield Row(f"train-{kind}", title, trained, peers, [*map(speed, names), memory(*names)])


def several_sizes_rows(shop, corpus):
    sizes = [shop.vocab // 4, shop.vocab // 2, shop.vocab]
    listed = ",".join(map(str, sizes))
    for kind in ("unigram", "bpe"):
        flags = (*TRAIN_FLAGS[kind], "--vocab", listed, "-o", shop.work / f"sizes-{kind}")
        commands = chain.from_iterable(shop.train(kind, corpus, size).commands for size in sizes)
        yield Row(
            f"sizes-{kind}",
            f"Train {kind} at {listed}, {corpus.name}",
            ours("train", corpus, *flags),
            [Job("separate runs", tuple(commands))],
            [Contest("seconds", ("separate runs",))],
        )


def japanese_rows(shop, corpus):
    for kind in ("bpe", "unigram"):
        trained = shop.train(kind, corpus)
        peers = [shop.peer_train(SP, kind, corpus)]
        if kind == "bpe":
            peers.append(shop.peer_train("gigabpe", "byte-level", corpus))
        names = [peer.name for peer in peers]
        title = f"Train {kind}, {corpus.name}"
        yield Row(f"japanese-train-{kind}", title, trained, peers, [speed(*names), memory(*names)])
        yield Row(
            f"japanese-flat-{kind}",
            f"`encode_flat`, {kind}, {corpus.name}",
            shop.loop("tokwb", trained, "flat", corpus),
            [shop.peer_loop(SP, trained, "flat", corpus)],
            [speed(SP), same_ids(SP)],
        )


def encoding_rows(shop, corpus, text):
    """sentencepiece runs the row's model. The others run our byte-level model of the same size."""
    byte_level = shop.train("byte-level", corpus)

    def row(loop, kind, *contests):
        trained = shop.train(kind, corpus)
        names = dict.fromkeys(peer for contest in contests for peer in contest.peers)
        names.pop(REFERENCE, None)
        peers = [shop.peer_loop(n, trained if n == SP else byte_level, loop, text) for n in names]
        peers = [replace(peer, slow=peer.name == SP) for peer in peers]
        peers.append(shop.peer_loop(REFERENCE, byte_level, "ids", text))
        us = shop.loop("tokwb", trained, loop, text)
        return Row(f"{loop}-{kind}", f"{LOOPS[loop]}, {kind}, {text.name}", us, peers, contests)

    fastest = race(*ENCODERS)
    for loop in ("lines", "flat"):
        for kind in ("unigram", "bpe"):
            yield row(loop, kind, fastest, speed(SP), same_ids(SP))
        yield row(loop, "byte-level", fastest, same_ids(REFERENCE))
        yield row(loop, "wordpiece", fastest)
    for kind in ("unigram", "bpe"):
        yield row("decode", kind, race(*ENCODERS, "tiktoken"))


def superword_rows(shop, corpus, text):
    """The peer is the same algorithm without superwords."""
    for loop, kind in product(("lines", "flat"), ("unigram", "bpe")):
        us = shop.loop("tokwb", shop.train(f"{kind}-superwords", corpus), loop, text)
        plain = shop.loop("tokwb without", shop.train(kind, corpus), loop, text)
        title = f"{LOOPS[loop]}, {kind} with superwords, {text.name}"
        yield Row(f"superwords-{loop}-{kind}", title, us, [plain], [speed(plain.name)])


def tokenizer_rows(shop, prefix, name, for_us, for_peers, texts):
    """Everyone runs the same tokenizer, if they can. Getting ready is timed on the first text."""
    for text, loop in [*product(texts, ("lines", "flat")), (texts[0], "ready")]:
        among = () if loop == "ready" else texts
        peers = [shop.loop(peer, for_peers, loop, text, among) for peer in ENCODERS]
        yield Row(
            f"{prefix}-{name}-{text.stem}-{loop}",
            f"{LOOPS[loop]}, {name}, {text.name}",
            shop.loop("tokwb", for_us, loop, text, among),
            [*peers, shop.loop(REFERENCE, for_peers, "ids", text, texts)],
            [race(*ENCODERS, figure="seconds" if loop == "ready" else "speed")],
            (text.name, name, loop),
        )


def published_rows(shop, models, texts):
    for model in models:
        name = model.parent.name if model.name == "tokenizer.json" else model.stem
        given = job("given", PYTHON, "-c", "pass", makes=model, keep=True)
        yield from tokenizer_rows(shop, "published", name, given, given, texts)


def exported_rows(shop, corpus, text):
    """The peers run the tokenizer.json that we export."""
    for kind in ("unigram", "bpe", "byte-level"):
        trained = shop.train(kind, corpus)
        exported = shop.export(trained, ".json")
        yield from tokenizer_rows(shop, "exported", kind, trained, exported, [text])


def same_ids_rows(shop, corpus, text):
    """The exports that no timed row runs."""
    both = [REFERENCE, TOKENIZERS_1]
    libraries = {
        "unigram": both,
        "bpe": [*both, "gigatoken"],
        "byte-level": [REFERENCE, "tiktoken"],
        "wordpiece": both,
    }
    for kind, names in libraries.items():
        trained = shop.train(kind, corpus)
        loops = {name: "lines" if name == "tiktoken" else "flat" for name in names}
        peers = [shop.peer_loop(name, trained, loop, text) for name, loop in loops.items()]
        yield Row(
            f"ids-{kind}",
            f"Exports of {kind}, {text.name}",
            shop.loop("tokwb", trained, "flat", text),
            [replace(peer, slow=True) for peer in peers],
            [same_ids(*names)],
        )


def compression_rows(shop, corpus, heldout):
    for kind in ("unigram", "bpe"):
        theirs = shop.loop(SP, shop.peer_train(SP, kind, corpus), "flat", heldout)
        yield Row(
            f"bytes-{kind}",
            f"Bytes per token, {kind}, {heldout.name}",
            shop.loop("tokwb", shop.train(kind, corpus), "flat", heldout),
            [replace(theirs, slow=True)],
            [Contest("bytes_per_token", (SP,))],
        )


def start_up_rows(shop):
    exported = shop.export("en-unigram-20k", ".model")
    code = f"import sys, {SP}; {SP}.SentencePieceProcessor(sys.argv[1]).encode({WORDS!r})"
    yield Row(
        "start-encode",
        "`import tokwb` and a first `encode`",
        start_up("tokwb", f"import tokwb; tokwb.encode({WORDS!r})"),
        [start_up(SP, code, exported.makes, needs=(exported,))],
        [Contest("seconds", (SP,))],
    )
    imports = start_up("importing click and rich", "import click, rich.console")
    yield Row(
        "start-compare",
        f'`tokwb compare "{WORDS}"`',
        job("tokwb", *TOKWB, "compare", WORDS, repeats=imports.repeats),
        [imports],
        [Contest("seconds", (imports.name,))],
    )


def eval_rows(shop, corpus, heldout, gold):
    command, title = ("eval", heldout, "--gold", gold), f"`eval --gold`, {heldout.name}"
    yield Row("eval-gold", title, ours(*command))
    with_model = ours(*command, "--lm-train", corpus)
    yield Row("eval-lm", f"{title}, with `--lm-train` on {corpus.name}", with_model)


def scale_rows(shop, large):
    """Time and memory as the corpus grows: a hundredth of it, a tenth, and all."""
    megabytes = round(large.stat().st_size / 1e6)
    for part, size in (("small", megabytes // 100), ("medium", megabytes // 10), ("large", 0)):
        needs = () if part == "large" else (shop.head(large, size),)
        text = needs[0].makes if needs else large
        counts, ids = shop.work / "scale.counts.tsv", shop.work / "scale.npy"
        works = {
            "count": ours("count", text, "-o", counts, "--json", needs=needs, reports=True),
            "bpe": shop.train("bpe", text, needs=needs),
            "unigram": shop.train("unigram", text, needs=needs),
            "encode": ours("encode", "-f", text, "-o", ids, needs=needs),
        }
        for name, work in works.items():
            title = f"Scale: {name}, {size if needs else megabytes:,} MB"
            yield Row(f"scale-{part}-{name}", title, work)
        plain = replace(works["encode"], name="plain `encode -o`")
        for name, (suffix, *flags) in SHARDS.items():
            output = shop.work / f"scale-{name}{suffix}"
            work = ours("encode", "-f", text, "-o", output, *flags, needs=needs)
            title = f"Scale: {name} shards, {size if needs else megabytes:,} MB"
            contests = [speed(plain.name), memory(plain.name)]
            yield Row(f"scale-{part}-shards-{name}", title, work, [plain], contests)


def all_rows(shop, published, texts, *, train, heldout, encode, japanese, gold, large):
    """The rows whose texts were given."""
    if train:
        yield from training_rows(shop, train)
        yield from several_sizes_rows(shop, train)
    if japanese:
        yield from japanese_rows(shop, japanese)
    if train and heldout:
        yield from encoding_rows(shop, train, encode or heldout)
        yield from exported_rows(shop, train, encode or heldout)
        yield from superword_rows(shop, train, encode or heldout)
        yield from same_ids_rows(shop, train, heldout)
        yield from compression_rows(shop, train, heldout)
    if texts or heldout:
        yield from published_rows(shop, published, texts or [encode or heldout])
    yield from start_up_rows(shop)
    if train and heldout and gold:
        yield from eval_rows(shop, train, heldout, gold)
    if large:
        yield from scale_rows(shop, large)
