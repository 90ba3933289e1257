"""The audit: what someone who adopts a tokenizer could regret.

`idle_pieces` finds the pieces that hold an id and do no work. `audit_findings` runs all the
checks, each a function below that yields its findings.
"""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from tokwb.algorithms.table import Algorithm, algorithm_of
from tokwb.formats.loading import Model
from tokwb.text.normalizing import normalize
from tokwb.text.notation import show
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind, is_utf8

UNREACHABLE, INTERMEDIATE, UNUSED = FINDINGS = ("unreachable", "intermediate", "unused")

_NEVER_IN_UTF8 = frozenset([0xC0, 0xC1, *range(0xF5, 0x100)])


@dataclass(frozen=True)
class Finding:
    kind: str
    count: int
    """How many cases there are. It is 0 for a finding that describes, and finds no fault."""
    summary: str
    examples: tuple[str, ...]
    """The worst first."""


def audit_findings(
    tokenizer: Tokenizer,
    idle: Mapping[int, str],
    counts: Sequence[int] | None,
    examples: int,
    weights: Model | None,
) -> tuple[Finding, ...]:
    """Run every check. The worst first: what loses text, what costs tokens, what wastes ids."""
    unreachable_ids = [id_ for id_, finding in idle.items() if finding == UNREACHABLE]
    findings = [
        *lost_and_rewritten(tokenizer),
        *white_space(tokenizer),
        *scripts(tokenizer),
        *indentation(tokenizer),
        *numbers(tokenizer),
        *([] if weights is None else untrained(tokenizer, unreachable_ids, weights)),
        *junk(tokenizer, counts),
        *unreachable(tokenizer, unreachable_ids),
        *near_duplicates(tokenizer),
    ]
    findings.sort(key=lambda finding: not finding.count)
    return tuple(replace(finding, examples=finding.examples[:examples]) for finding in findings)


def idle_pieces(tokenizer: Tokenizer, counts: Sequence[int] | None) -> dict[int, str]:
    """The finding for each id that has one. Without `counts` only the unreachable are found.

    A piece is called unreachable only when its own text shows why, and `encode` cannot be made to
    give it. One that only a foreign library's normaliser or pre-tokenizer keeps out may be missed.
    """
    vocabulary = tokenizer.vocabulary
    gaps = (id_ for id_, kind in enumerate(vocabulary.kinds) if kind is Kind.UNUSED)
    findings = dict.fromkeys(gaps, UNREACHABLE)
    algorithm = algorithm_of(vocabulary.algo)
    findings |= dict.fromkeys(_unreachable(tokenizer, algorithm), UNREACHABLE)
    if counts is None:
        return findings
    text_ids = vocabulary.ids_of_kind(Kind.TEXT).values()
    used = [id_ for id_ in text_ids if counts[id_]]
    steps = algorithm.steps_towards(used, vocabulary) if algorithm.steps_towards else ()
    idle = {id_: INTERMEDIATE if id_ in steps else UNUSED for id_ in text_ids if not counts[id_]}
    return idle | {id_: finding for id_, finding in findings.items() if not counts[id_]}


def _unreachable(tokenizer: Tokenizer, algorithm: Algorithm) -> Iterator[int]:
    if algorithm.obstacle is None:
        return
    vocabulary = tokenizer.vocabulary
    is_blocked = algorithm.obstacle(vocabulary)
    lead = algorithm.word_to_continue(tokenizer) if algorithm.word_to_continue else ""
    for piece, id_ in vocabulary.ids_of_kind(Kind.TEXT).items():
        if not is_utf8(piece):
            if is_blocked(id_) or not _NEVER_IN_UTF8.isdisjoint(piece):
                yield id_
        elif not _is_produced(id_, text := piece.decode(), lead, tokenizer) and (
            is_blocked(id_) or normalize(text, vocabulary.rules) != text
        ):
            yield id_


def _is_produced(id_: int, text: str, lead: str, tokenizer: Tokenizer) -> bool:
    """Whether `text` gives the id, after `lead` or as a text by itself."""
    if id_ in tokenizer.encode(lead + text, prefix_space=bool(lead)):
        return True
    return id_ in tokenizer.encode(text.removeprefix(" "))


# One sentence, model-translated into a widely read language of each script. That is enough to
# tell a covered script from one that is not; `eval --parallel` measures the cost properly.
SENTENCES = {
    "Latin": "In the morning the children went to school, and their mother bought bread at the "
    "market.",
    "Cyrillic": "Утром дети пошли в школу, а их мать купила хлеб на рынке.",
    "Greek": "Το πρωί τα παιδιά πήγαν στο σχολείο και η μητέρα τους αγόρασε ψωμί στην αγορά.",
    "Arabic": "في الصباح ذهب الأطفال إلى المدرسة، واشترت أمهم الخبز من السوق.",
    "Hebrew": "בבוקר הילדים הלכו לבית הספר, ואמא שלהם קנתה לחם בשוק.",
    "Devanagari": "सुबह बच्चे स्कूल गए, और उनकी माँ ने बाज़ार से रोटी खरीदी।",
    "Bengali": "সকালে শিশুরা স্কুলে গেল, আর তাদের মা বাজার থেকে রুটি কিনলেন।",
    "Tamil": "காலையில் குழந்தைகள் பள்ளிக்குச் சென்றனர், அவர்களின் தாய் சந்தையில் ரொட்டி வாங்கினார்.",
    "Thai": "ตอนเช้าเด็กๆ ไปโรงเรียน และแม่ของพวกเขาซื้อขนมปังที่ตลาด",
    "Han": "早上孩子们去了学校，他们的母亲在市场买了面包。",
    "Hiragana": "朝、子どもたちは学校へ行き、母親は市場でパンを買いました。",
    "Hangul": "아침에 아이들은 학교에 갔고, 그들의 어머니는 시장에서 빵을 샀다.",
}
_COMPOSABLE = ["e\u0301", "\u304b\u3099"]


def _characters() -> list[str]:
    """Characters to try, those that matter most first. Together they hold every byte of UTF-8."""
    latin = map(chr, [*range(0x21, 0x7F), *range(0xA1, 0x180)])
    scripts = sorted(set("".join(SENTENCES.values())))
    symbols = "‘’“”–—…•€™→≤≠√ﬁＡｶ😀👍\u200c\u200d"
    every_first_byte = map(chr, [*range(0x180, 0x840, 0x40), *range(0x1000, 0x10000, 0x1100)])
    planes = map(chr, [0xE000, 0xF900, 0x20000, 0x40000, 0x80000, 0xC0000, 0x100000])
    controls = map(chr, [*range(0x20), *range(0x7F, 0xA0)])
    tried = [*latin, *scripts, *symbols, *controls, *every_first_byte, *planes]
    return [
        char
        for char in dict.fromkeys(tried)
        if char.strip(" \t\n\r") and unicodedata.category(char) not in ("Cs", "Zs")
    ]


def lost_and_rewritten(tokenizer: Tokenizer) -> Iterator[Finding]:
    """The characters that do not survive encoding and decoding."""
    tried, lost, rewritten = [*_characters(), *_COMPOSABLE], [], []
    kinds = tokenizer.vocabulary.kinds
    for char, ids in zip(tried, tokenizer.encode_batch(f"a {c} a" for c in tried), strict=True):
        back = tokenizer.decode(ids).replace(" ", "")[1:-1]
        if back == char:
            continue
        if not back or "\ufffd" in back or any(kinds[id_] is Kind.UNKNOWN for id_ in ids):
            lost.append(show(char.encode()) if char.isspace() or not char.isprintable() else char)
        else:
            rewritten.append(f"{show(char.encode())} → {show(back.encode())}")
    if lost:
        summary = f"{len(lost)} of {len(tried)} characters tried are dropped or become unknown."
        summary += _missing_bytes(tokenizer)
        yield Finding("loses_text", len(lost), summary, tuple(lost))
    if rewritten:
        summary = f"{len(rewritten)} of {len(tried)} characters tried come back as others."
        yield Finding("rewrites_text", len(rewritten), summary, tuple(rewritten))


def _missing_bytes(tokenizer: Tokenizer) -> str:
    vocabulary = tokenizer.vocabulary
    pieces = vocabulary.ids_of_kind(Kind.TEXT if vocabulary.rules.byte_level else Kind.BYTE)
    missing = sum(bytes([value]) not in pieces for value in range(256))
    if missing == 256:
        return " It has no byte pieces to fall back on."
    return f" It has no piece for {missing} of the 256 bytes." if missing else ""


_SPACINGS = [
    "a  b",
    "a\nb",
    "a\n\nb",
    "a\tb",
    "a\r\nb",
    " a",
    "a ",
    "a\n",
    "a\u00a0b",
    "a , b",
    "a,b",
]


def white_space(tokenizer: Tokenizer) -> Iterator[Finding]:
    changed = tuple(
        f"{show(text.encode())} → {show(back.encode())}"
        for text in _SPACINGS
        if (back := tokenizer.decode(tokenizer.encode(text))) != text
    )
    if changed:
        summary = f"{len(changed)} of {len(_SPACINGS)} ways to space text do not come back."
        yield Finding("white_space", len(changed), summary, changed)


EXPENSIVE = 2
"""A script is reported if the sentence takes this many times the tokens of the English."""


def scripts(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Which scripts have unknown characters, and which take many more tokens than English."""
    import regex  # `inspect` without an audit does not wait for it

    any_script = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}})" for script in SENTENCES))
    vocabulary = tokenizer.vocabulary
    texts = (piece.decode(errors="ignore") for piece in vocabulary.ids_of_kind(Kind.TEXT))
    pieces = Counter(found.lastgroup for found in map(any_script.search, texts) if found)
    encoded = dict(zip(SENTENCES, tokenizer.encode_batch(SENTENCES.values()), strict=True))
    costs = {script: len(ids) / max(1, len(encoded["Latin"])) for script, ids in encoded.items()}
    lost = {
        s for s, ids in encoded.items() if any(vocabulary.kinds[i] is Kind.UNKNOWN for i in ids)
    }
    expensive = {script for script, cost in costs.items() if cost >= EXPENSIVE} - lost
    worst_first = sorted(SENTENCES, key=lambda script: (script not in lost, -costs[script]))
    summary = (
        f"Of {len(SENTENCES)} scripts, {len(lost)} have unknown characters, and "
        f"{len(expensive)} cost {EXPENSIVE} times as much as English or more."
    )
    examples = tuple(
        f"{script} {'unknown' if script in lost else f'{costs[script]:.1f}x'} "
        f"({pieces[script]:,} piece{'s' * (pieces[script] != 1)})"
        for script in worst_first
    )
    yield Finding("scripts", len(lost) + len(expensive), summary, examples)


_INDENTS = {"4 spaces": " " * 4, "8 spaces": " " * 8, "16 spaces": " " * 16, "2 tabs": "\t\t"}


def indentation(tokenizer: Tokenizer) -> Iterator[Finding]:
    flush = tokenizer.encode("if x:\nreturn")
    indented = {name: tokenizer.encode(f"if x:\n{run}return") for name, run in _INDENTS.items()}
    costs = {name: len(ids) - len(flush) for name, ids in indented.items()}
    if len({tuple(ids) for ids in indented.values()}) < len(indented):
        count, summary = len(indented), "Depths of indentation cannot be told apart."
    elif count := sum(cost > 2 for cost in costs.values()):
        summary = f"Indenting a line by 16 spaces adds {costs['16 spaces']} tokens."
    else:
        summary = "Indenting a line adds two tokens at most."
    examples = tuple(f"{name} {cost:+}" for name, cost in costs.items())
    yield Finding("indentation", count, summary, examples)


_NUMBERS = [str(number) for number in range(1000, 10_000, 7)]
_DIGITS = frozenset(b"0123456789")


def numbers(tokenizer: Tokenizer) -> Iterator[Finding]:
    """Whether numbers are all cut alike, which makes arithmetic easier for a model to learn."""
    lead = len(tokenizer.encode("x"))
    by_cut: defaultdict[str, list[list[int]]] = defaultdict(list)
    for ids in tokenizer.encode_batch(f"x {number}" for number in _NUMBERS):
        sizes = (sum(byte in _DIGITS for byte in tokenizer.piece_bytes(i)) for i in ids[lead:])
        by_cut["+".join(str(size) for size in sizes if size) or "unknown"].append(ids[lead:])
    usual, *others = cuts = sorted(by_cut, key=lambda cut: -len(by_cut[cut]))
    unusual = len(_NUMBERS) - len(by_cut[usual])
    summary = f"Numbers of four digits are always cut {usual}."
    if others:
        summary = (
            f"Numbers of four digits are cut in {len(cuts)} ways: "
            f"{unusual:,} of {len(_NUMBERS):,} tried are not cut {usual}."
        )
    examples = tuple(_shown(tokenizer, by_cut[cut][len(by_cut[cut]) // 2]) for cut in cuts)
    yield Finding("numbers", unusual, summary, examples)


# Where one word is glued to the next, as in `userName` or `XMLParser`.
_SEAM = r"\p{Ll}(?=\p{Lu})|\p{Lu}(?=\p{Lu}\p{Ll}{2})"
_USUAL_SHARE = 0.999
"""A piece is reported if its suspicion passes the sum, without seams, of this share of them."""


def junk(tokenizer: Tokenizer, counts: Sequence[int] | None) -> Iterator[Finding]:
    """Pieces that look like accidents of the training text, such as user names and markup.

    A model seldom sees them, and may answer them wildly. A piece is suspect if it is spelled
    unlike the rest of the vocabulary, and the more so if it is several words glued together:

        suspicion = (1 + seams) * sum over its distinct byte pairs ab of -log2 P(b | a)

    Each pair counts once, so a ruled line or a run of spaces is not suspect for its length.
    """
    import regex

    texts, seams_in = _texts(tokenizer), regex.compile(_SEAM).findall
    pairs = {id_: set(pairwise(text.encode())) for id_, text in texts.items()}
    of_pair = Counter(pair for its in pairs.values() for pair in its)
    of_first = Counter(first for its in pairs.values() for first, _ in its)
    bits = {pair: math.log2(of_first[pair[0]] / times) for pair, times in of_pair.items()}
    surprise = {id_: math.fsum(map(bits.__getitem__, its)) for id_, its in pairs.items()}
    suspicion = {
        id_: (1 + len(seams_in(text))) * surprise[id_]
        for id_, text in texts.items()
        if not (counts and counts[id_])
    }
    threshold = sorted(surprise.values())[int(_USUAL_SHARE * len(texts))] if texts else 0
    suspects = sorted(suspicion, key=lambda id_: -suspicion[id_])
    if ids := [id_ for id_ in suspects if suspicion[id_] > threshold]:
        among = f" of the {len(suspicion):,} that the corpus never gives" if counts else " pieces"
        advice = "" if counts else " Given a corpus, those in use are left out."
        summary = f"{len(ids):,}{among} are oddly spelled, and may be accidents.{advice}"
        yield Finding("junk", len(ids), summary, tuple(map(tokenizer.shown_piece, ids)))


def untrained(tokenizer: Tokenizer, never: list[int], weights: Model) -> Iterator[Finding]:
    """Tokens that the model at `weights` hardly saw, and may answer wildly."""
    from tokwb.analysis.untrained import untrained_ids  # these need NumPy and the hub's client
    from tokwb.formats.weights import find_embeddings

    ids = untrained_ids(tokenizer, never, *find_embeddings(weights))
    summary = f"By their embeddings, the model hardly saw {len(ids):,} of the tokens in training."
    yield Finding("untrained", len(ids), summary, tuple(map(tokenizer.shown_piece, ids)))


def unreachable(tokenizer: Tokenizer, ids: list[int]) -> Iterator[Finding]:
    if ids:
        ids = sorted(ids, key=lambda id_: -len(tokenizer.piece_bytes(id_)))
        summary = f"No text can produce {len(ids):,} of the pieces."
        yield Finding("unreachable", len(ids), summary, tuple(map(tokenizer.shown_piece, ids)))


def near_duplicates(tokenizer: Tokenizer) -> Iterator[Finding]:
    spellings: defaultdict[str, list[int]] = defaultdict(list)
    for id_, text in _texts(tokenizer).items():
        if any(map(str.isalpha, word := text.removeprefix(" "))):
            spellings[word.lower()].append(id_)
    if count := sum(len(ids) - 1 for ids in spellings.values()):
        groups = sorted(spellings.items(), key=lambda group: (-len(group[1]), -len(group[0])))
        share = count / tokenizer.vocab_size
        summary = f"{count:,} pieces ({share:.0%}) differ from another only in case or in a space."
        examples = tuple(_shown(tokenizer, ids) for _, ids in groups if len(ids) > 1)
        yield Finding("near_duplicates", count, summary, examples)


def _shown(tokenizer: Tokenizer, ids: Iterable[int]) -> str:
    return " ".join(map(tokenizer.shown_piece, ids))


def _texts(tokenizer: Tokenizer) -> dict[int, str]:
    pieces = tokenizer.vocabulary.ids_of_kind(Kind.TEXT)
    return {id_: piece.decode() for piece, id_ in pieces.items() if is_utf8(piece)}
