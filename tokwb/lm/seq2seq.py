"""Translation by an LSTM encoder and decoder with attention (Bahdanau and others, 2015).

A bidirectional LSTM reads the source. A second LSTM reads the translation so far, and its state
queries the source's states. As in GNMT (Wu and others, 2016), what it finds goes to a further LSTM
and not back to itself, so each runs over a whole sentence in one call. Both languages share one
table of embeddings, which is also the output layer (Press and Wolf, 2017).

transformers has no such model, so importing this module registers one with its Auto classes.
"""

from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from transformers.modeling_outputs import Seq2SeqLMOutput

from tokwb.lm.lstm import mirrored, run_lstm

BEAMS = 5


class Seq2SeqConfig(transformers.PreTrainedConfig):
    model_type = "tokwb_seq2seq"
    vocab_size: int = 1
    hidden_size: int = 2
    num_attention_heads: int = 1
    dropout: float = 0.0
    is_encoder_decoder: bool = True
    tie_word_embeddings: bool = True
    eos_token_id: int = 0
    """It also starts the decoder."""
    pad_token_id: int = 0


class Seq2SeqForConditionalGeneration(transformers.PreTrainedModel):
    """Pad on the right. The tokenizer adds no special tokens to a source."""

    config: Seq2SeqConfig
    _tied_weights_keys: ClassVar = {"lm_head.weight": "embed_tokens.weight"}  # type: ignore[misc]

    def __init__(self, config: Seq2SeqConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.embed_tokens = nn.Embedding(config.vocab_size, width)
        self.forwards, self.backwards, self.querying, self.writing = (
            nn.LSTM(width, cells, batch_first=True) for cells in [width // 2] * 2 + [width] * 2
        )
        self.queries, self.keys, self.attended = (nn.Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)
        self.lm_head = nn.Linear(width, config.vocab_size)
        self.post_init()  # type: ignore[no-untyped-call]

    def encode(self, embedded: Tensor, is_token: Tensor) -> tuple[Any, list[Any]]:
        """The keys, values and mask to attend to, and the first states of the decoder's LSTMs."""
        x, lengths = self._drop(_normed(embedded)), is_token.sum(1)
        ahead, _ = run_lstm(self.forwards, x)
        behind, _ = run_lstm(self.backwards, mirrored(x, lengths))
        both = torch.cat([ahead, mirrored(behind, lengths)], dim=-1)
        values = _normed(x + self._drop(_normed(both)))
        mean = (values * is_token[..., None]).sum(1) / lengths[:, None].clamp(min=1)
        memory = [self._heads(self.keys(values)), self._heads(values), is_token[:, None, None]]
        return memory, [(mean.tanh()[None], mean[None]), None]

    def decode(self, embedded: Tensor, memory: Any, states: Any) -> tuple[Tensor, Any]:
        """What the output layer reads after each token, and the LSTMs' states after the last."""
        x = self._drop(_normed(embedded))
        read, querying = run_lstm(self.querying, x, states[0])
        x = x + self._drop(_normed(read))
        found = functional.scaled_dot_product_attention(self._heads(self.queries(x)), *memory)
        x = x + self._drop(self.attended(found.transpose(1, 2).flatten(2)))
        written, writing = run_lstm(self.writing, _normed(x), states[1])
        return self.norm(x + self._drop(_normed(written))), [querying, writing]

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        labels: Any = None,
        decoder_input_ids: Tensor | None = None,
        **_: Any,
    ) -> Any:
        """The logits and loss of `labels`, which end with eos and are padded with -100."""
        eos, shown = self.config.eos_token_id, decoder_input_ids
        if shown is None:
            shown = functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=eos)
        source = self.encode(self.embed_tokens(input_ids), _is_token(input_ids, attention_mask))
        logits = self.lm_head(self.decode(self.embed_tokens(shown), *source)[0])
        loss: Any = None if labels is None else functional.cross_entropy(logits.mT, labels)
        return Seq2SeqLMOutput(loss=loss, logits=logits)

    @torch.no_grad()
    def generate(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        num_beams: int = BEAMS,
        max_new_tokens: int | None = None,
    ) -> Tensor:
        """Translate by beam search. Each row of the result is filled up with eos.

        Each step extends every beam by every piece, and keeps the likeliest. A beam that ends is a
        candidate, with its log-probability per token as its score. A sentence is done once no beam
        is ahead of its best candidate, or at 10 tokens more than three times its source.
        """
        is_token = _is_token(input_ids, attention_mask)
        eos, limits = self.config.eos_token_id, 3 * is_token.sum(1) + 10
        limits = torch.full_like(limits, max_new_tokens) if max_new_tokens else limits
        results: Tensor = input_ids.new_full((len(input_ids), int(limits.max())), eos)
        best = torch.full_like(limits, -torch.inf, dtype=torch.float32)
        memory, states = self.encode(self.embed_tokens(input_ids), is_token)
        # For the sentences that are not done: their numbers, and their beams' tokens and scores.
        active = torch.arange(len(input_ids), device=input_ids.device)
        tokens, scores = results[:, None, :1].clone(), torch.zeros_like(best[:, None])
        while len(active):
            length, beams = tokens.shape[-1], scores.shape[1]
            repeated = [part[active.repeat_interleave(beams)] for part in memory]
            last = self.embed_tokens(tokens[..., -1].view(-1, 1))
            hidden, states = self.decode(last, repeated, states)
            extended = self.lm_head(hidden).log_softmax(-1).view(len(active), beams, -1)
            extended += scores[..., None]
            is_last = limits[active] == length
            ended, ending = (extended[..., eos] / length).max(1)
            is_better = ended > best[active]
            best[active[is_better]] = ended[is_better]
            results[active[is_better], : length - 1] = tokens[is_better, ending[is_better], 1:]
            extended[..., eos] = -torch.inf
            scores, places = extended.flatten(1).topk(min(num_beams, extended.shape[-1] - 1))
            rows = torch.arange(len(active), device=active.device)[:, None]
            parents, pieces = places // extended.shape[-1], places % extended.shape[-1]
            tokens = torch.cat([tokens[rows, parents], pieces[..., None]], dim=-1)
            is_ahead = scores[:, 0] / length > best[active]
            results[active[is_ahead & is_last], :length] = tokens[is_ahead & is_last, 0, 1:]
            going = is_ahead & ~is_last
            kept = (rows * beams + parents)[going].flatten()
            states = [tuple(part[:, kept] for part in state) for state in states]
            active, tokens, scores = active[going], tokens[going], scores[going]
        return results

    def _heads(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, -1, (self.config.num_attention_heads, -1)).transpose(1, 2)

    def _drop(self, x: Tensor) -> Tensor:
        """Dropout with one mask for a whole sentence (Gal and Ghahramani, 2016)."""
        mask = functional.dropout(torch.ones_like(x[:, :1]), self.config.dropout, self.training)
        return x * mask


def _is_token(ids: Tensor, attention_mask: Tensor | None) -> Tensor:
    return (torch.ones_like(ids) if attention_mask is None else attention_mask).bool()


def _normed(x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:])


transformers.AutoConfig.register(Seq2SeqConfig.model_type, Seq2SeqConfig, exist_ok=True)
transformers.AutoModelForSeq2SeqLM.register(
    Seq2SeqConfig, Seq2SeqForConditionalGeneration, exist_ok=True
)
