"""`tokwb.lm.generate` and `fill`: let a network continue a prompt, or fill in its masks."""

import math
from itertools import chain

import torch

from tokwb.errors import TokwbError, check_range
from tokwb.formats.huggingface.auto_tokenizer import chat_template
from tokwb.limits import MAX_SEED
from tokwb.lm.alignment import load_encoder, window_of
from tokwb.lm.devices import computing
from tokwb.lm.networks import Network, load_causal, most_positions
from tokwb.lm.probes.records import Filling, Guess
from tokwb.lm.records import Generation
from tokwb.lm.translation import load_translator, translate
from tokwb.runtime.files import StrPath
from tokwb.text.chat_templates import Conversation
from tokwb.text.normalizing import check_text

MASK = "[MASK]"
TOP_K = 50
"""Tokens are drawn from among this many, as the long tail is where a small network is worst."""


def generate(
    network: StrPath,
    text: str = "",
    *,
    max_tokens: int | None = None,
    temperature: float | None = None,
    chat: bool = False,
    seed: int | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Generation:
    """Continue `text` until the network ends the document, or for `max_tokens`, by default 100.

    The `temperature` is 0.8 by default; at 0 it takes the likeliest token each time. Special tokens
    are read out of the text, so that a prompt can be in a network's chat format. With `chat`, the
    text is the user's turn, which the tokenizer's template puts in that format.

    A translator gives each line's translation instead, by beam search.
    """
    check_text(text, "the text")
    if max_tokens is not None:
        check_range("`max_tokens=`", max_tokens, 1, 2**20)
    is_sampled, temperature = bool(temperature), 0.8 if temperature is None else temperature
    if not (isinstance(temperature, int | float) and 0 <= temperature < math.inf):
        raise TokwbError(f"`temperature=` must be a number from 0 up, not {temperature!r}")
    random = torch.Generator()
    random.seed()
    if seed is not None:
        check_range("`seed=`", seed, 0, MAX_SEED)
        random.manual_seed(seed)
    with computing(threads), torch.no_grad():
        if translator := load_translator(network, device):
            if is_sampled or chat:
                raise TokwbError(
                    f"{network} translates by beam search; leave out `temperature=` and `chat=True`"
                )
            return _translation(translator, text, max_tokens)
        loaded = load_causal(network, device)
        model, tokenizer, marks = loaded.model, loaded.tokenizer, loaded.document_marks()
        turn = Conversation([{"role": "user", "content": text}])
        fed = chat_template(tokenizer).render(turn, generation_prompt=True) if chat else text
        prompt = tokenizer.encode(fed, allow_special=True)
        has_start = prompt[:1] == marks[-1:] or (chat and prompt)  # a template says what starts it
        context = prompt if has_start else [marks[-1], *prompt]
        ends, window = {marks[0], *loaded.role_ids("eos")}, most_positions(model) or 2**20
        ids, cache = list[int](), None
        while len(ids) < (max_tokens or 100):
            if len(context) > window:  # drop the older half, which transformers' `generate` cannot
                context, cache = context[-(window // 2) :], None
            inputs = torch.tensor([context if cache is None else context[-1:]], device=model.device)
            cached: dict[str, object] = {} if cache is None else {"cache": cache}
            output = model(input_ids=inputs, use_cache=True, **cached)
            id_ = _sample_top_k(output.logits[0, -1, : tokenizer.vocab_size], temperature, random)
            if id_ in ends:
                break
            ids.append(id_)
            context, cache = [*context, id_], output.get("cache")
    continuation = tokenizer.decode(ids, prefix_space=not prompt)
    return Generation(prompt=text, continuation=continuation, ids=tuple(ids))


def _translation(network: Network, text: str, max_tokens: int | None) -> Generation:
    lines = [line.strip() for line in text.split("\n")]
    rows = translate(network.model, network.tokenizer, lines, max_tokens=max_tokens)
    # A line break in a translation would shift the lines after it.
    decoded = (" ".join(network.tokenizer.decode(row).splitlines()) for row in rows)
    ids = tuple(chain.from_iterable(rows))
    return Generation(prompt=text, continuation="\n".join(decoded), ids=ids, is_translation=True)


def _sample_top_k(logits: torch.Tensor, temperature: float, random: torch.Generator) -> int:
    """Draw one of the `TOP_K` likeliest ids, with odds of exp(logit / temperature)."""
    best, candidates = logits.double().cpu().topk(min(TOP_K, len(logits)) if temperature else 1)
    weights = ((best - best[0]) / (temperature or 1)).exp()
    return int(candidates[torch.multinomial(weights, 1, generator=random)])


def fill(network: StrPath, text: str, *, top: int = 5, device: str | None = None) -> Filling:
    """Predict the piece behind each `[MASK]` in `text`. The network's own mask token also does."""
    check_text(text, "the text")
    with computing():
        loaded, tokenizer = load_encoder(network, "AutoModelForMaskedLM", device=device)
        pieces = loaded.tokenizer
        check_range("`top=`", top, 1, pieces.vocab_size)
        if tokenizer.mask_token is None:
            raise TokwbError(f"the tokenizer of {loaded.name} has no mask token")
        marked = text.replace(MASK, tokenizer.mask_token)
        ids = torch.tensor(tokenizer.encode(marked, split_special_tokens=False, verbose=False))
        if not (is_mask := ids == tokenizer.mask_token_id).any():
            raise TokwbError(f"the text has no {MASK}; write that for each piece to predict")
        if len(ids) > (window := window_of(loaded.model, tokenizer)):
            raise TokwbError(f"the text is {len(ids):,} pieces, over the window of {window:,}")
        with torch.inference_mode():
            logits = loaded.model(ids[None].to(loaded.model.device)).logits[0].cpu()
    best = logits[is_mask, : pieces.vocab_size].softmax(-1).topk(top)
    masks = [
        [Guess(id=id_, piece=pieces.piece(id_), probability=p) for id_, p in zip(*row, strict=True)]
        for row in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
    return Filling(network=loaded.name, masks=masks)
