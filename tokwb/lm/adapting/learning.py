"""Learning the rows of new pieces from text, with every old weight frozen, and judging them."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING

from tokwb.corpus.budget import TextSample
from tokwb.errors import TokwbError, check_range
from tokwb.evaluation.signature import Checksum, model_checksum, sign
from tokwb.formats.json_files import read_json
from tokwb.lm import networks
from tokwb.lm.adapting import examples, objectives
from tokwb.lm.adapting.embeddings import LearnedRows, PieceMap
from tokwb.lm.adapting.tokenizer import read_frames
from tokwb.lm.devices import Processes
from tokwb.lm.loop import Checkpoint, fit
from tokwb.lm.models.objective import Objective
from tokwb.lm.records import HeldOut
from tokwb.lm.scoring import USUAL_CONTEXT, Predictor, document_nats, encoded_rows
from tokwb.lm.texts import Ids
from tokwb.runtime.progress import Progress
from tokwb.tokenizer.protocol import Tokenizer
from tokwb.vocabulary import Kind

SAMPLE_BYTES = 16_000_000
"""At most this much of the text is counted and drawn from."""
_MOST_PASSES = 10
_CAUSAL_TOKENS, _ENCODER_TOKENS = 50_000, 400_000
"""How much the network reads by default, if the text has that much."""
_DISTILLED_SHARE = 0.6
"""Distillation reads this many tokens more for each of those."""
_WINDOW_TOKENS = 128
_PASSAGES = ((48, 0.65), (384, 0.35))
"""An encoder's, in characters, with their share of its tokens. Short ones hold more rare pieces
for their cost. Only long ones show how the later tokens' positions shift, so they come last."""
_PROBE_BATCHES = 6
_ANCHOR_TEXTS, _ANCHOR_TOKENS, _ANCHOR_BATCH = 96, 64, 16
STAGES = ("inputs", "outputs")


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """The text to learn from, and how."""

    sample: TextSample
    train_bytes: int | None
    seed: int
    processes: Processes
    checkpoints: dict[str, str]
    """The file for each of the `STAGES`."""
    progress: Progress

    def __post_init__(self) -> None:
        check_range("`train_bytes=`", self.train_bytes or 1, 1, _MOST_PASSES * SAMPLE_BYTES)


def load_learner(name: str, config: Any, device: str) -> networks.Network:
    """Load a causal network with its output layer, or an encoder with or without its head."""
    saved = networks.saved_class(name, config)
    if _predicts(saved, config, networks.network_folder(name)):
        return networks.load_causal(name, device)
    if config.is_encoder_decoder or config.get_text_config() is not config:
        raise TokwbError(
            f"rows are learned for causal networks and text encoders, and a {saved.__name__} is "
            "neither; leave out the text, and new pieces start from their old split"
        )
    return networks.load_network(name, device=device, new_head=True)


def _predicts(model_class: Any, config: Any, folder: str) -> bool:
    """Whether a network is used for its next token. A sentence embedder may be of such a class."""
    is_embedder = os.path.isfile(os.path.join(folder, "modules.json"))
    return MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None) is model_class and not is_embedder


def learn_rows(network: networks.Network, pieces: PieceMap, lesson: Lesson) -> LearnedRows:
    """Learn the rows that `pieces` adds to `network`, which has the old tokenizer.

    A causal network distils its input rows, and then trains them and its output rows to predict.
    An encoder distils its input rows only.
    """
    network.model.requires_grad_(False).to(lesson.processes.device)
    return _Learner(network, pieces, lesson).learn()


class _Learner:
    def __init__(self, network: networks.Network, pieces: PieceMap, lesson: Lesson) -> None:
        self._network, self._pieces, self._lesson = network, pieces, lesson
        self._documents, self._heldout = examples.hold_out(lesson.sample)
        self._random, kept = np.random.RandomState(lesson.seed), pieces.kept_rows()
        kinds = pieces.new.vocabulary.kinds
        self._ids = [
            i for i, kind in enumerate(kinds) if i not in kept and kind is not Kind.SPECIAL
        ]
        # The objectives' id for each of the new tokenizer's. Text gives no new special token.
        self._renumbered = np.zeros(pieces.vocab_size, np.int64)
        self._renumbered[list(kept)] = list(kept.values())
        self._renumbered[self._ids] = pieces.old_rows + np.arange(len(self._ids))
        self._encoded = self._encode(self._documents)
        if not any(ids.max() >= pieces.old_rows for ids in self._encoded):
            raise TokwbError(
                f"the text has none of the {len(self._ids):,} pieces that are new, so there is "
                "nothing to learn; give the text that they came from, or leave the text out"
            )
        unknown = list(pieces.old.vocabulary.ids_of_kind(Kind.UNKNOWN).values())[:1] or [0]
        splits = [pieces.splits.get(id_, unknown) for id_ in self._ids]
        self._rows = objectives.InputRows(network, splits)
        self._context = min(networks.most_positions(network.model) or USUAL_CONTEXT, USUAL_CONTEXT)

    def learn(self) -> LearnedRows:
        model = self._network.model
        is_causal = _predicts(type(model), model.config, self._network.folder)
        tokens = sum(map(len, self._encoded))
        size = sum(len(document.encode()) + 1 for document in self._documents)
        usual = (_CAUSAL_TOKENS if is_causal else _ENCODER_TOKENS) * size // tokens
        train_bytes = self._lesson.train_bytes or min(size, usual)
        train = self._learn_to_predict if is_causal else self._learn_to_embed
        outputs, before, after = train(math.ceil(train_bytes * tokens / size))
        inputs = self._rows().detach().cpu()
        return LearnedRows(self._ids, inputs, outputs, before, after, train_bytes)

    def _learn_to_predict(self, tokens: int) -> tuple[Tensor, HeldOut, HeldOut]:
        """Returns the output rows, and how the network does before and after."""
        model, rows, device = self._network.model, self._rows, self._lesson.processes.device
        if not Predictor(model).is_split or len(model.all_tied_weights_keys) > 1:
            raise TokwbError(
                "its logits are not just an output layer on its last state, or more than that "
                "layer is tied; leave out the text, and train the copy with: tokwb lm train --from"
            )
        bos, documents = self._network.document_marks()[-1], self._encoded
        for ids in documents:
            ids[0] = bos
        text = np.concatenate(documents)
        distilled = round(_DISTILLED_SHARE * tokens)
        snippets = examples.snippets(text, rows.first_new, distilled, self._random)
        self._fit(objectives.StateDistillation(rows), snippets, "inputs", "Distilling (1 of 2)")

        windows = examples.windows(documents, min(_WINDOW_TOKENS, self._context))
        batches = examples.batches(windows, np.array(list(map(len, windows))), tokens, self._random)
        size = rows.first_new + len(self._ids)
        prediction = objectives.Prediction(
            rows,
            kept=torch.tensor(list(self._pieces.kept_rows().values()), device=device).unique(),
            bigrams=examples.Bigrams(documents, size),
            counts=torch.from_numpy(np.bincount(text, minlength=size)).to(device),
            probes=batches[:_PROBE_BATCHES],
            anchors=self._anchors(bos),
        )
        self._fit(prediction, batches, "outputs", "Training (2 of 2)")
        outputs, before = prediction.outputs().detach(), self._score(self._pieces.old, bos)
        return outputs.cpu(), before, self._score_with(rows().detach(), outputs, bos)

    def _learn_to_embed(self, tokens: int) -> tuple[None, HeldOut, HeldOut]:
        objective = objectives.EmbeddingDistillation(self._rows, _pooling(self._network.folder))
        batches = []
        for characters, share in _PASSAGES:
            texts = [it for text in self._documents for it in examples.passages(text, characters)]
            count = math.ceil(share * tokens)
            drawn = examples.draw(self._encode(texts), self._rows.first_new, count, self._random)
            pairs = self._pairs([texts[index] for index in drawn])
            lengths = np.array([len(new) for new, _ in pairs])
            batches += examples.batches(pairs, lengths, count, self._random)
        heldout = self._pairs(self._heldout)

        @torch.no_grad()
        def judge(tokenizer: Tokenizer) -> HeldOut:
            cosine = 1 - float(np.mean([float(objective.loss([pair])) for pair in heldout]))
            count = sum(map(len, tokenizer.encode_batch(self._heldout)))
            return HeldOut(tokens=count, cosine=cosine)

        before = judge(self._pieces.old)
        self._fit(objective, batches, "inputs", "Distilling")
        return None, before, judge(self._pieces.new)

    def _encode(self, texts: list[str]) -> list[Ids]:
        """Each text in the objectives' ids, after a first id that the caller replaces or drops."""
        placeholder = min(self._pieces.kept_rows())
        return [self._renumbered[ids] for ids in encoded_rows(self._pieces.new, placeholder, texts)]

    def _fit(self, objective: Objective, batches: list[Any], stage: str, label: str) -> None:
        """Train, from the stage's last checkpoint, even if the stage was finished since."""
        lesson = self._lesson
        settings = {
            "network": self._network.checksum(),
            "model": model_checksum(self._pieces.new),
            "text": Checksum(self._documents),
            "recipe": objective.recipe.checksum(),
            "bytes": lesson.train_bytes,
            "seed": lesson.seed,
        }
        fit(
            objective,
            batches,
            lesson.processes,
            seed=lesson.seed,
            checkpoint=Checkpoint(lesson.checkpoints[stage], sign(settings)),
            progress=lambda _, done, total: lesson.progress(label, done, total),
        )

    def _anchors(self, bos: int) -> list[list[Ids]]:
        """Batches of text that the network writes, from nothing or from a random piece."""
        model, old = self._network.model, self._pieces.old
        torch.manual_seed(self._lesson.seed)
        length = min(_ANCHOR_TOKENS, self._context - 2)

        def sample(starts: Tensor, count: int) -> Any:
            settings = {"do_sample": True, "top_k": 0, "min_new_tokens": count, "pad_token_id": bos}
            mask = torch.ones_like(starts)
            return model.generate(starts, attention_mask=mask, max_new_tokens=count, **settings)

        self._lesson.progress("Sampling the old language", 0, 1)
        starts = sample(torch.full((_ANCHOR_TEXTS, 1), bos, device=model.device), 1)
        # After its bos a chat model always names a role, but other text starts there too.
        known = min(old.vocab_size, self._rows.first_new)
        starts[::2, 1] = torch.randint(known, starts[::2, 1].shape)
        rows = []
        for ids in sample(starts, length)[:, 1:].tolist():
            written = old.decode(id_ for id_ in ids if id_ < old.vocab_size)
            again = self._pieces.new.encode(written, allow_special=True)[: length + 1]
            rows.append(np.append(bos, self._renumbered[again]))
        self._lesson.progress("Sampling the old language", 1, 1)
        return [rows[at : at + _ANCHOR_BATCH] for at in range(0, len(rows), _ANCHOR_BATCH)]

    def _pairs(self, texts: list[str]) -> list[tuple[Ids, Ids]]:
        """Each text in its new ids and its old ones, with the tokens that go around a text."""
        frame = read_frames(networks.open_tokenizer(self._network.folder), has_types=False)[0]
        room = self._context - len(frame) + 1

        def framed(ids: Ids) -> Ids:
            return np.hstack([ids[1:][:room] if part == "$A" else part for part, _ in frame])

        both = zip(self._encode(texts), encoded_rows(self._pieces.old, 0, texts), strict=True)
        return [(framed(new), framed(old)) for new, old in both]

    def _score(self, tokenizer: Tokenizer, bos: int) -> HeldOut:
        rows = encoded_rows(tokenizer, bos, self._heldout)
        nats = document_nats(self._network.model, rows, self._context, self._lesson.progress).sum()
        size = sum(len(text.encode()) for text in self._heldout)
        tokens = sum(map(len, rows)) - len(rows)
        return HeldOut(tokens=tokens, bits_per_byte=float(nats / math.log(2) / size))

    def _score_with(self, inputs: Tensor, outputs: Tensor, bos: int) -> HeldOut:
        """Score the network with the tables that its copy will have, and then put its own back."""
        model, pieces = self._network.model, self._pieces
        embedding, head = model.get_input_embeddings(), model.get_output_embeddings()
        own = embedding.weight, head.weight, head.bias
        embedding.weight, head.weight, head.bias = (
            it if it is None else nn.Parameter(pieces.new_table(it), requires_grad=False)
            for it in own
        )
        embedding.weight[self._ids], head.weight[self._ids] = inputs, outputs
        score = self._score(pieces.new, pieces.new_ids[bos])
        embedding.weight, head.weight, head.bias = own
        return score


def _pooling(folder: str) -> str:
    """How sentence-transformers makes one vector of the states. Any other network gets the mean."""
    for path in Path(folder).glob("*_Pooling/config.json"):
        config = read_json(path)
        for mode, flag in (("cls", "cls_token"), ("lasttoken", "lasttoken")):
            if config.get("pooling_mode") == mode or config.get(f"pooling_mode_{flag}"):
                return mode
    return "mean"
