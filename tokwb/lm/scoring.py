"""`tokwb.lm.score`: how well a causal network predicts a text, or tells good sentences from bad."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn
from torch.nn import functional

from tokwb.corpus.documents import read_batches, read_documents
from tokwb.corpus.read_options import Reading, ReadOptions
from tokwb.corpus.reading import Paths, display_name, find_files, path_list
from tokwb.errors import TokwbError, check_range, warn
from tokwb.evaluation.bootstrap import Bootstrap, estimate
from tokwb.evaluation.signature import Checksum, model_checksum, sign
from tokwb.lm.alignment import batches_by_length, padded
from tokwb.lm.devices import computing, on_device
from tokwb.lm.networks import Network, load_causal, most_positions
from tokwb.lm.records import PairScore, Score, TranslationScore
from tokwb.lm.texts import Ids, document_sizes
from tokwb.lm.translation import load_translator, score_translations
from tokwb.runtime.files import StrPath
from tokwb.runtime.progress import Progress, silent
from tokwb.tokenizer.protocol import Tokenizer

USUAL_CONTEXT = 1024
PAIR_FIELDS = ("sentence_good", "sentence_bad")
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 2**11, 2**15
_CPU_BATCH_LOGITS, _GPU_BATCH_LOGITS = 2**22, 2**28
"""A CPU's batches are small enough to stay in its cache."""


def score(
    network: StrPath,
    files: Paths,
    *,
    pairs: bool = False,
    context: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: Progress = silent,
    **reading: Unpack[Reading],
) -> Score | PairScore | TranslationScore:
    """Bits per byte and perplexity on `files`; or with `pairs`, accuracy on minimal pairs.

    Each document starts from the network's bos token, and each of its tokens is scored once. One
    that is longer than `context` tokens is read through a window that slides by half its length.
    A translator gets BLEU and chrF, and each of its `files` is `SOURCE=TARGET`.
    """
    paths, options = path_list(files), ReadOptions(**reading)
    with computing(threads, "choose a smaller `context=`"):
        if translator := load_translator(network, device):
            if pairs or context is not None:
                raise TokwbError(f"{network} translates; leave out `pairs=True` and `context=`")
            return score_translations(translator, paths, options, progress)
        loaded = load_causal(network, device)
        most = most_positions(loaded.model)
        if context is None:
            context = min(most or USUAL_CONTEXT, USUAL_CONTEXT)
        check_range("`context=`", context, 1, most or 2**20)
        return (_score_pairs if pairs else _score_text)(loaded, paths, options, context, progress)


def _score_text(
    network: Network, files: list[str], options: ReadOptions, context: int, progress: Progress
) -> Score:
    checksum, columns, intact = Checksum(), [], 0
    for batch in read_batches(files, options, progress):
        checksum.add(batch)
        intact += count_round_trips(network.tokenizer, batch)
        rows = _checked_rows(network, batch)
        nats = document_nats(network.model, rows, context, progress)
        columns.append(np.array([nats, [len(row) - 1 for row in rows], document_sizes(batch) - 1]))
    nats, tokens, sizes = np.hstack(columns)
    if not tokens.sum():
        raise TokwbError(f"{network.name} makes no tokens of the text; give other text")
    if changed := len(nats) - intact:
        warn(
            f"the tokenizer of {network.name} does not give back {changed:,} of the "
            f"{len(nats):,} documents, which can flatter its bits per byte"
        )
    total = Bootstrap(len(nats), seed=0).total
    return Score(
        network=network.name,
        bits_per_byte=estimate(total(nats) / np.log(2) / total(sizes), None),
        perplexity=estimate(np.exp(total(nats) / np.maximum(1, total(tokens))), None),
        documents=len(nats),
        bytes=int(sizes.sum()),
        tokens=int(tokens.sum()),
        context=context,
        signature=_signature(network, context, text=checksum),
    )


def _score_pairs(
    network: Network, files: list[str], options: ReadOptions, context: int, progress: Progress
) -> PairScore:
    if options.field is not None or options.whole_files or options.skip_bad:
        raise TokwbError(
            "`pairs=True` reads both sentences of every record; leave out `field=`, "
            "`whole_files=True` and `skip_bad=True`"
        )
    sentences = [text for file in find_files(files, options) for text in _read_pairs(file, options)]
    rows = _checked_rows(network, sentences)
    good, bad = document_nats(network.model, rows, context, progress).reshape(-1, 2).T
    total = Bootstrap(len(good), seed=0, scatter=True).total
    return PairScore(
        network=network.name,
        accuracy=estimate(total(good < bad) / total(np.ones(len(good))), None),
        pairs=len(good),
        signature=_signature(network, context, pairs=Checksum(sentences)),
    )


def _read_pairs(file: str, options: ReadOptions) -> list[str]:
    """Each good sentence, and then its bad one."""
    good, bad = (list(read_documents(file, replace(options, field=name))) for name in PAIR_FIELDS)
    if good == bad or len(good) != len(bad) or not all(good + bad):
        raise TokwbError(
            f"{display_name(file)} is not a file of minimal pairs; `pairs=True` needs records "
            f"that each have a {' and a '.join(PAIR_FIELDS)}, as in BLiMP's .jsonl files"
        )
    return [sentence for pair in zip(good, bad, strict=True) for sentence in pair]


def _signature(network: Network, context: int, **data: Checksum) -> str:
    own = {"network": network.checksum(), "model": model_checksum(network.tokenizer)}
    return sign(own | {"context": context} | data)


def _checked_rows(network: Network, documents: list[str]) -> list[Ids]:
    rows = encoded_rows(network.tokenizer, network.document_marks()[-1], documents)
    network.check_ids(np.concatenate(rows))
    return rows


def encoded_rows(tokenizer: Tokenizer, bos: int, documents: list[str]) -> list[Ids]:
    """Each document's ids, after `bos`."""
    ids, offsets = tokenizer.encode_flat(documents, threads=torch.get_num_threads())
    joined = np.insert(ids.astype(np.int64), offsets[:-1], bos)
    return np.split(joined, offsets[1:-1] + np.arange(1, len(documents)))


def count_round_trips(tokenizer: Tokenizer, documents: list[str]) -> int:
    rows = zip(documents, tokenizer.encode_batch(documents), strict=True)
    return sum(tokenizer.decode(ids) == document for document, ids in rows)


class _ScoredWindow(NamedTuple):
    document: int
    ids: Ids
    context_only: int
    """How many of its tokens after the first were scored by the window before."""


def _sliding_windows(document: int, ids: Ids, context: int) -> Iterator[_ScoredWindow]:
    """Cut a document into windows that overlap by half, and score each token but the first once."""
    scored = 0
    while scored < len(ids) - 1:
        end = min(len(ids) - 1, scored + (max(1, context // 2) if scored else context))
        start = max(0, end - context)
        yield _ScoredWindow(document, ids[start : end + 1], scored - start)
        scored = end


@torch.no_grad()
def document_nats(
    model: Any, rows: Sequence[Ids], context: int, progress: Progress = silent
) -> NDArray[np.float64]:
    """-log P of each row's tokens after its first, seeing at most `context` tokens at a time."""
    predictor, nats = Predictor(model), np.zeros(len(rows))
    windows = [w for number, ids in enumerate(rows) for w in _sliding_windows(number, ids, context)]
    room = _CPU_BATCH_TOKENS if model.device.type == "cpu" else _GPU_BATCH_TOKENS
    if not predictor.is_split:
        room = min(room, 2**27 // predictor.vocab_size)
    done = 0
    for indices in batches_by_length([len(window.ids) for window in windows], room):
        batch = [windows[index] for index in indices]
        documents, ids, context_only = zip(*batch, strict=True)
        losses = predictor.losses(ids, context_only).cpu().numpy()
        predicted = [len(window.ids) - 1 - window.context_only for window in batch]
        np.add.at(nats, np.repeat(documents, predicted), losses)
        progress("Scoring", done := done + len(batch), len(windows))
    if not np.isfinite(nats).all():
        raise TokwbError("the network's probabilities are not numbers; its weights are damaged")
    return nats


class Predictor:
    """Computes next-token losses with any causal network, a part of the logits at a time.

    That needs a network whose logits are just its output layer on its last hidden state. Some scale
    or cap them, so this is tried first; those compute all their logits themselves.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        with torch.no_grad():
            probe = torch.tensor([[1, 0, 1]], device=model.device)
            logits = model(input_ids=probe).logits
            self._head, self.is_split = model.get_output_embeddings(), True
            try:
                self.is_split = torch.allclose(self._head(self._features(probe)), logits, atol=1e-4)
            except (AttributeError, RuntimeError, TypeError):
                self.is_split = False
        if not self.is_split:
            self._head = nn.Identity()
        self.vocab_size: int = logits.shape[-1]

    def losses(self, rows: Sequence[Ids], context_only: ArrayLike = 0) -> Tensor:
        """-log P(token | those before it in its row), for each row's tokens after its first.

        With `context_only`, that many more at the start of each row are read but not predicted.
        """
        device = self._model.device
        targets = padded([row[1:] for row in rows], -1)
        is_new = np.arange(targets.shape[1]) >= np.reshape(context_only, (-1, 1))
        places = np.flatnonzero(is_new & (targets >= 0))
        features = self._features(on_device(padded([row[:-1] for row in rows]), device))
        wanted = features.flatten(0, 1).index_select(0, on_device(places, device))
        labels = on_device(targets.take(places), device)
        room = _CPU_BATCH_LOGITS if device.type == "cpu" else _GPU_BATCH_LOGITS
        at_once = max(1, room // self.vocab_size)
        if torch.is_grad_enabled():  # each part would cost a gradient for the whole output layer
            at_once = max(1, len(labels))
        parts = zip(wanted.split(at_once), labels.split(at_once), strict=True)
        return torch.cat(
            [functional.cross_entropy(self._head(x).float(), y, reduction="none") for x, y in parts]
        )

    def _features(self, ids: Tensor) -> Tensor:
        network = self._model.base_model if self.is_split else self._model
        features: Tensor = network(input_ids=ids, use_cache=False)[0]
        return features
