"""Coverage and cost by script."""

from collections import Counter
from collections.abc import Iterator

import regex

from tokwb.analysis.audit.finding import Finding
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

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
DEAR = 2
"""A script is reported if the sentence takes this many times the tokens of the English."""

_SCRIPT = regex.compile("|".join(rf"(?P<{script}>\p{{{script}}})" for script in SENTENCES))


def scripts(tokenizer: Tokenizer) -> Iterator[Finding]:
    vocabulary = tokenizer.vocabulary
    texts = (piece.decode(errors="ignore") for piece in vocabulary.ids_of_kind(Kind.TEXT))
    pieces = Counter(found.lastgroup for found in map(_SCRIPT.search, texts) if found)
    encoded = dict(zip(SENTENCES, tokenizer.encode_batch(SENTENCES.values()), strict=True))
    costs = {script: len(ids) / max(1, len(encoded["Latin"])) for script, ids in encoded.items()}
    lost = {
        s for s, ids in encoded.items() if any(vocabulary.kinds[i] is Kind.UNKNOWN for i in ids)
    }
    dear = {script for script, cost in costs.items() if cost >= DEAR} - lost
    worst_first = sorted(SENTENCES, key=lambda script: (script not in lost, -costs[script]))
    yield Finding(
        kind="scripts",
        count=len(lost) + len(dear),
        summary=f"Of {len(SENTENCES)} scripts, {len(lost)} have unknown characters, and "
        f"{len(dear)} cost {DEAR} times as much as English or more.",
        examples=tuple(
            f"{script} {'unknown' if script in lost else f'{costs[script]:.1f}x'} "
            f"({pieces[script]:,} piece{'s' * (pieces[script] != 1)})"
            for script in worst_first
        ),
    )
