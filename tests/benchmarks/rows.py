"""The rows of the benchmark: who is measured on what, and the targets."""

from dataclasses import dataclass, replace
from itertools import chain

from jobs import Job, job
from workshop import TOKENIZERS_1, TOKWB, TRAIN_FLAGS, ours, reading, start_up

SP = "sentencepiece"
BYTE_LEVEL_PEERS = ("gigatoken", TOKENIZERS_1)
WORDS = "furiously tricycles"


@dataclass(frozen=True)
class Target:
    """Our figure against the best of the named peers', or by itself if none is named."""

    figure: str
    """`speed`, `seconds`, `peak_mb`, `bytes_per_token` or `ids`."""
    peers: tuple[str, ...] = ()
    least: float | None = None
    most: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    ours: Job
    peers: tuple[Job, ...] = ()
    floor: Job | None = None
    targets: tuple[Target, ...] = ()

    @property
    def jobs(self):
        return [self.ours, *self.peers, *filter(None, [self.floor])]


def faster(least, *peers):
    return Target("speed", peers, least=least)


def memory(most, *peers):
    return Target("peak_mb", peers, most=most)


def same_ids(*peers):
    return [Target("ids", (peer,)) for peer in peers]


def training_rows(shop, corpus):
    sp = shop.peer_train(SP, "unigram", corpus)
    gigabpe = shop.peer_train("gigabpe", "byte-level", corpus, slow=False)
    byte_level = shop.peer_train("tokenizers", "byte-level", corpus)
    wordpiece = shop.peer_train("tokenizers", "wordpiece", corpus)
    contests = {
        "unigram": ([sp], [faster(40, SP), memory(400), memory(1 / 3, SP)]),
        "bpe": (
            [gigabpe, byte_level, shop.peer_train(SP, "bpe", corpus)],
            [faster(2, "gigabpe"), faster(None, SP), memory(200), memory(1, "tokenizers")],
        ),
        "byte-level": (
            [gigabpe, byte_level],
            [faster(1.2, "gigabpe"), faster(3, "tokenizers"), memory(200)],
        ),
        "wordpiece": ([wordpiece], [faster(3, "tokenizers")]),
        "compression": ([sp], [faster(10, SP)]),
        "morphology": ([sp], [faster(10, SP)]),
        "balanced": ([sp], [faster(10, SP)]),
    }
    for kind, (peers, targets) in contests.items():
        title, trained = f"Train {kind}, {corpus.name}", shop.train(kind, corpus)
        yield Row(f"train-{kind}", title, trained, peers, reading(corpus), targets)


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
            reading(corpus),
            [Target("seconds", ("separate runs",), most=2 / 3)],
        )


def japanese_rows(shop, corpus):
    for kind, least in (("bpe", 3), ("unigram", 8)):
        trained = shop.train(kind, corpus)
        peers = [shop.peer_train(SP, kind, corpus)]
        if kind == "bpe":
            peers.append(shop.peer_train("gigabpe", "byte-level", corpus))
        targets = [faster(least, *(peer.name for peer in peers)), memory(1, SP)]
        title = f"Train {kind}, {corpus.name}"
        yield Row(f"train-japanese-{kind}", title, trained, peers, reading(corpus), targets)
        yield Row(
            f"flat-japanese-{kind}",
            f"`encode_flat`, {kind}, {corpus.name}",
            shop.loop("tokwb", trained, "flat", corpus),
            [shop.peer_loop(SP, trained, "flat", corpus)],
            shop.loop_floor("flat", corpus),
            [faster(3, SP), *same_ids(SP)],
        )


def encoding_rows(shop, corpus, text):
    """sentencepiece runs the row's model. The others run our byte-level model of the same size."""
    byte_level = shop.train("byte-level", corpus)
    titles = {"lines": "`encode`, a call a line", "flat": "`encode_flat`", "decode": "`decode`"}

    def row(loop, kind, *targets):
        trained = shop.train(kind, corpus)
        names = dict.fromkeys(peer for target in targets for peer in target.peers)
        peers = [shop.peer_loop(n, trained if n == SP else byte_level, loop, text) for n in names]
        title, floor = f"{titles[loop]}, {kind}, {text.name}", shop.loop_floor(loop, text)
        us = shop.loop("tokwb", trained, loop, text)
        return Row(f"{loop}-{kind}", title, us, peers, floor, targets)

    for kind in ("unigram", "bpe"):
        yield row("lines", kind, faster(2, *BYTE_LEVEL_PEERS), faster(5, SP), *same_ids(SP))
    yield row("flat", "unigram", faster(15, SP), *same_ids(SP))
    yield row("flat", "bpe", faster(1, "gigatoken"), faster(None, SP), *same_ids(SP))
    for loop in ("lines", "flat"):
        yield row(loop, "byte-level", faster(None, *BYTE_LEVEL_PEERS), *same_ids(*BYTE_LEVEL_PEERS))
    for kind in ("unigram", "bpe"):
        yield row("decode", kind, faster(1, *BYTE_LEVEL_PEERS, "tiktoken", SP))


def same_ids_rows(shop, corpus, text):
    """The exports that no timed row runs."""
    both = ["tokenizers 0.x", TOKENIZERS_1]
    libraries = {
        "unigram": both,
        "bpe": [*both, "gigatoken"],
        "byte-level": ["tokenizers 0.x", "tiktoken"],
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
            targets=same_ids(*names),
        )


def compression_rows(shop, corpus, heldout):
    contests = {
        "unigram": (0.998, ["unigram"]),
        "bpe": (0.997, ["bpe"]),
        "compression": (1.006, ["unigram", "bpe"]),
        "morphology": (0.97, ["unigram"]),
    }
    for kind, (least, algos) in contests.items():
        models = {f"{SP} {algo}": shop.peer_train(SP, algo, corpus) for algo in algos}
        yield Row(
            f"bytes-{kind}",
            f"Bytes per token, {kind}, {heldout.name}",
            shop.loop("tokwb", shop.train(kind, corpus), "flat", heldout),
            [replace(shop.loop(n, made, "flat", heldout), slow=True) for n, made in models.items()],
            targets=[Target("bytes_per_token", tuple(models), least=least)],
        )


def start_up_rows(shop):
    floor = start_up("empty interpreter", "pass")
    exported = shop.export("en-unigram-20k", ".model")
    code = f"import sys, {SP}; {SP}.SentencePieceProcessor(sys.argv[1]).encode({WORDS!r})"
    yield Row(
        "start-encode",
        "`import tokwb` and a first `encode`",
        start_up("tokwb", f"import tokwb; tokwb.encode({WORDS!r})"),
        [start_up(SP, code, exported.makes, needs=(exported,))],
        floor,
        [Target("seconds", (SP,), most=2)],
    )
    imports = start_up("importing click and rich", "import click, rich.console")
    yield Row(
        "start-compare",
        f'`tokwb compare "{WORDS}"`',
        job("tokwb", *TOKWB, "compare", WORDS, repeats=imports.repeats),
        [imports],
        floor,
        [Target("seconds", (imports.name,), most=3)],
    )


def eval_rows(shop, corpus, heldout, gold):
    peer = replace(shop.peer_train(SP, "bpe", corpus), name=f"{SP} training BPE")
    command = ("eval", heldout, "--gold", gold)
    title, targets = f"`eval --gold`, {heldout.name}", [Target("seconds", (peer.name,), most=1)]
    yield Row("eval-gold", title, ours(*command), [peer], reading(heldout, gold), targets)
    yield Row(
        "eval-lm",
        f"{title}, with `--lm-train` on {corpus.name}",
        ours(*command, "--lm-train", corpus),
        [peer],
        reading(heldout, gold, corpus),
        [Target("seconds", (peer.name,), most=3), memory(2000)],
    )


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
            yield Row(f"scale-{part}-{name}", title, work, floor=reading(text, needs=needs))


def all_rows(shop, *, train, heldout, encode, japanese, gold, large):
    """The rows whose texts were given."""
    if train:
        yield from training_rows(shop, train)
        yield from several_sizes_rows(shop, train)
    if japanese:
        yield from japanese_rows(shop, japanese)
    if train and heldout:
        yield from encoding_rows(shop, train, encode or heldout)
        yield from same_ids_rows(shop, train, heldout)
        yield from compression_rows(shop, train, heldout)
    yield from start_up_rows(shop)
    if train and heldout and gold:
        yield from eval_rows(shop, train, heldout, gold)
    if large:
        yield from scale_rows(shop, large)
