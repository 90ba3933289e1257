"""Translating lines with a network, and scoring translations by sacrebleu's BLEU and chrF."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import regex
import transformers
from sacrebleu import BLEU, CHRF

from tokwb.corpus.read_options import ReadOptions
from tokwb.corpus.reading import Paths
from tokwb.errors import TokwbError
from tokwb.evaluation.bootstrap import Bootstrap, Draws, Metrics, estimate
from tokwb.evaluation.signature import Checksum, model_checksum, sign
from tokwb.limits import MAX_SENTENCE_BYTES
from tokwb.lm.alignment import UNSPACED_SCRIPTS, batches_by_length, padded
from tokwb.lm.devices import on_device
from tokwb.lm.models.table import ARCHITECTURES
from tokwb.lm.networks import Network, load_network, network_folder, read_config
from tokwb.lm.parallel import ParallelText
from tokwb.lm.records import TranslationScore
from tokwb.lm.texts import TrainingData, decontaminated
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.tokenizer.protocol import Tokenizer

_BATCH_TOKENS = 512


def load_translator(spec: StrPath, device: str | None) -> Network | None:
    """Load a network of `arch='seq2seq'`. Any other gives None."""
    config = read_config(str(spec), network_folder(str(spec)))
    if config.model_type != ARCHITECTURES["seq2seq"].own_model_type:
        return None
    return load_network(spec, transformers.AutoModelForSeq2SeqLM, device=device)


def translate(
    model: Any,
    tokenizer: Tokenizer,
    lines: Sequence[str],
    progress: Progress = silent,
    max_tokens: int | None = None,
) -> list[list[int]]:
    """The ids of each line's translation. An empty line has none."""
    _check_lengths(lines)
    sources, eos = tokenizer.encode_batch(list(lines)), model.config.eos_token_id
    translations, done = [list[int]() for _ in lines], 0
    for batch in batches_by_length(list(map(len, sources)), _BATCH_TOKENS):
        if filled := [number for number in batch if sources[number]]:
            ids = on_device(padded([np.array(sources[it]) for it in filled], -1), model.device)
            rows = model.generate(ids.clamp(min=0), ids >= 0, max_new_tokens=max_tokens).tolist()
            for number, row in zip(filled, rows, strict=True):
                translations[number] = [it for it in row if it != eos and it < tokenizer.vocab_size]
        progress("Scoring", done := done + len(batch), len(lines))
    return translations


def _check_lengths(lines: Sequence[str]) -> None:
    for number, line in enumerate(lines, 1):
        if len(line.encode()) > MAX_SENTENCE_BYTES:
            raise TokwbError(
                f"line {number:,} to translate is over {MAX_SENTENCE_BYTES:,} bytes, the limit; "
                "give a sentence a line"
            )


class TranslationScorer:
    """Translates sentence pairs, and scores the decoded text. The control copies the source."""

    higher_is_better = True
    scored_bytes: int | None = None

    def __init__(self, files: Paths, reading: ReadOptions, runs: Iterable[TrainingData] = ()):
        """Pairs that any of `runs` trains on are left out."""
        pairs = list(ParallelText.of(files, reading).pairs())
        _check_lengths([source for source, _ in pairs])
        if not any(map(all, pairs)):
            raise TokwbError("no line to score has a translation; give a sentence a line")
        self.sources, self.references = zip(*_unseen(pairs, runs), strict=True)
        # sacrebleu's usual tokenizer cuts at spaces, and would take a Thai sentence for one word.
        letters = regex.findall(r"\p{L}", text := "".join(self.references))
        is_spaced = 2 * len(regex.findall(f"[{UNSPACED_SCRIPTS}]", text)) <= len(letters)
        bleu = BLEU(tokenize="13a" if is_spaced else "char", force=True)
        self._measures: dict[str, Any] = {"chrf": CHRF(), "bleu": bleu}
        for measure in self._measures.values():
            measure.num_refs = 1
        self.signatures = {name: str(it.get_signature()) for name, it in self._measures.items()}
        self.plan = f"translating {len(self.sources):,} sentences with each"
        self.settings: Mapping[str, object] = {
            "pairs": str(Checksum(self.sources + self.references))
        }

    def score(
        self, run: Any, model: Any, context: int, device: str | None, progress: Progress
    ) -> Any:
        """`run` is anything that has the network's `tokenizer`."""
        rows = translate(model, run.tokenizer, self.sources, progress)
        translations = list(map(run.tokenizer.decode, rows))
        return {"counts": {"examples": len(rows)}, "predictions": translations}

    def metrics(self, scores: Any) -> Metrics:
        return {name: self._draws(name, scores["predictions"]) for name in self._measures}

    def control(self, scores: Any) -> Draws:
        return self._draws("chrf", self.sources)

    def _draws(self, name: str, translations: Sequence[str]) -> Draws:
        """A corpus's score is a function of totals over its sentences, which are resampled."""
        measure, sample = self._measures[name], Bootstrap(len(translations), seed=0, scatter=True)
        # One at a time, since sacrebleu would hold the n-grams of all the references.
        pairs = zip(translations, self.references, strict=True)
        counts = np.vstack([measure._extract_corpus_statistics([it], [[to]]) for it, to in pairs])
        totals = np.array(list(map(sample.total, counts.T)), np.int64).T.tolist()
        return np.array([measure._compute_score_from_stats(it).score / 100 for it in totals])


def _unseen(pairs: list[tuple[str, str]], runs: Iterable[TrainingData]) -> list[tuple[str, str]]:
    """The pairs that no run trains on. A few, such as "Thank you.", are in both texts by chance."""
    unseen = set(pairs)
    for text, budget in {run.most_bytes: (run.text, run.most_bytes) for run in runs}.values():
        sentences = (sentence for _, sentence in text.sample(budget))
        unseen.difference_update(zip(sentences, sentences, strict=True))
    is_seen = np.array([pair not in unseen for pair in pairs])
    return decontaminated(pairs, is_seen, is_seen.mean(), f"on line {is_seen.argmax() + 1:,}")


def score_translations(
    network: Network, files: Paths, reading: ReadOptions, progress: Progress
) -> TranslationScore:
    scorer = TranslationScorer(files, reading)
    metrics = scorer.metrics(scorer.score(network, network.model, 0, None, progress))
    own = {"network": network.checksum(), "model": model_checksum(network.tokenizer)}
    return TranslationScore(
        network=network.name,
        bleu=estimate(metrics["bleu"], None),
        chrf=estimate(metrics["chrf"], None),
        sentences=len(scorer.sources),
        sacrebleu=scorer.signatures,
        signature=sign(own | dict(scorer.settings)),
    )
