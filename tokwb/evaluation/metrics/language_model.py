"""How predictable a tokenizer's ids are, to an n-gram model trained on other text."""

from dataclasses import dataclass

import numpy as np

from tokwb.analysis.running_text import Integers
from tokwb.corpus.batches import read_batches
from tokwb.corpus.read_options import ReadOptions
from tokwb.errors import TokwbError
from tokwb.evaluation.bootstrap import Metrics
from tokwb.evaluation.metrics.kneser_ney import Floats, Symbols, with_ends
from tokwb.evaluation.metrics.subject import Encoded
from tokwb.evaluation.signature import Checksum
from tokwb.evaluation.texts import Text, sum_rows
from tokwb.limits import MAX_LM_TOKENS
from tokwb.runtime.progress import Progress
from tokwb.tokenizer.protocol import Tokenizer


@dataclass(frozen=True, kw_only=True)
class TrainingText:
    streams: dict[str, list[Symbols]]
    """For each tokenizer, the text in batches of ids."""
    checksum: str


def encode_training_text(
    paths: dict[str, str],
    tokenizers: dict[str, Tokenizer],
    options: ReadOptions,
    threads: int,
    progress: Progress,
) -> TrainingText:
    """Read the text once, since it may be a pipe, and keep only its ids."""
    streams: dict[str, list[Symbols]] = {name: [] for name in tokenizers}
    checksum = Checksum()
    for batch in read_batches(paths.values(), options, progress):
        checksum.add(batch)
        for tokenizer, stream in zip(tokenizers.values(), streams.values(), strict=True):
            ids, offsets = tokenizer.encode_flat(batch, threads=threads)
            stream.append(with_ends(ids, offsets, tokenizer.vocab_size))
            if sum(map(len, stream)) > MAX_LM_TOKENS:
                raise TokwbError(f"--lm-train is over {MAX_LM_TOKENS:,} tokens; give a part of it")
    return TrainingText(streams=streams, checksum=str(checksum))


def language_model_metrics(encoded: Encoded) -> Metrics:
    if (model := encoded.candidate.language_model) is None:
        return {}
    stream = with_ends(encoded.ids, encoded.offsets, encoded.tokenizer.vocab_size)
    offsets = encoded.offsets + np.arange(len(encoded.offsets))
    return likelihood_metrics(model.probabilities(stream), offsets, encoded.text)


def likelihood_metrics(probabilities: Floats, offsets: Integers, text: Text) -> Metrics:
    """From the probability of every prediction, and where each document's predictions start."""
    total = text.by_document.total
    nats = total(sum_rows(-np.log(probabilities), offsets))
    mean = nats / total(np.diff(offsets))
    return {
        "negative_log_likelihood": mean,
        "perplexity": np.exp(mean),
        "bits_per_byte": nats / np.log(2) / total(text.sizes),
    }
