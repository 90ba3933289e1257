"""ELMo (Peters and others, 2018): a forward and a backward LSTM language model.

The two share their embeddings and output layer. Layer j of a token is its two states side by side,
and a task reads  gamma * sum over j of softmax(s)_j * layer j,  learning gamma and s. Unlike the
paper's, this one embeds pieces rather than characters, since tokenizers are what it compares.

transformers has no ELMo, so importing this module registers one with its Auto classes.
"""

from typing import Any, ClassVar, cast

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import (
    BaseModelOutput,
    QuestionAnsweringModelOutput,
    SequenceClassifierOutput,
    TokenClassifierOutput,
)

from tokwb.lm.lstm import mirrored, run_lstm

_MIX_SPEED = 10
"""Adam moves s by about the learning rate per step, which is too little on its own."""
_TASK_DROPOUT = 0.1


class ElmoConfig(PreTrainedConfig):
    model_type = "tokwb_elmo"
    vocab_size: int = 1
    hidden_size: int = 2
    """Of both directions together."""
    cells: int = 1
    num_hidden_layers: int = 2
    max_position_embeddings: int = 512
    tie_word_embeddings: bool = True
    pad_token_id: int | None = None


class _ElmoPreTrainedModel(PreTrainedModel):
    config: ElmoConfig
    base_model_prefix = "elmo"


class _Layer(nn.Module):
    def __init__(self, width: int, cells: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, cells, batch_first=True)
        self.projection = nn.Linear(cells, width)

    def forward(self, x: Tensor) -> Any:
        return x + self.projection(run_lstm(self.lstm, functional.layer_norm(x, x.shape[-1:]))[0])


class ElmoModel(_ElmoPreTrainedModel):
    def __init__(self, config: ElmoConfig) -> None:
        super().__init__(config)
        width = config.hidden_size // 2
        self.embed_tokens = nn.Embedding(config.vocab_size, width)
        self.forwards, self.backwards = (
            nn.ModuleList(_Layer(width, config.cells) for _ in range(config.num_hidden_layers))
            for _ in range(2)
        )
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(self, input_ids: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Any:
        """Every layer of every token. Pad on the right."""
        mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
        layers: Any = self.read(self.embed_tokens(input_ids), mask.sum(1))
        return BaseModelOutput(last_hidden_state=layers[-1], hidden_states=tuple(layers))

    def read(self, embedded: Tensor, lengths: Tensor) -> list[Tensor]:
        ahead, behind = embedded, mirrored(embedded, lengths)
        layers = [torch.cat([embedded, embedded], dim=-1)]
        for forward, backward in zip(self.forwards, self.backwards, strict=True):
            ahead, behind = forward(ahead), backward(behind)
            layers.append(torch.cat([ahead, mirrored(behind, lengths)], dim=-1))
        return layers


class ElmoForPreTraining(_ElmoPreTrainedModel):
    _tied_weights_keys: ClassVar = {"lm_head.weight": "elmo.embed_tokens.weight"}  # type: ignore[misc]

    def __init__(self, config: ElmoConfig) -> None:
        super().__init__(config)
        self.elmo = ElmoModel(config)
        self.norm = nn.LayerNorm(config.hidden_size // 2)
        self.lm_head = nn.Linear(config.hidden_size // 2, config.vocab_size, bias=False)
        self.post_init()  # type: ignore[no-untyped-call]


class _ElmoForTask(_ElmoPreTrainedModel):
    def __init__(self, config: ElmoConfig) -> None:
        super().__init__(config)
        self.elmo = ElmoModel(config)
        # Its weights are s, and its bias is log gamma.
        self.mix = nn.Linear(config.num_hidden_layers + 1, 1)
        self.classifier = nn.Linear(config.hidden_size, cast(int, config.num_labels))
        self.post_init()  # type: ignore[no-untyped-call]

    def mixed(self, input_ids: Tensor, attention_mask: Tensor | None) -> Tensor:
        layers = torch.stack(self.elmo(input_ids, attention_mask).hidden_states)
        shares = self.mix.bias.exp() * (_MIX_SPEED * self.mix.weight[0]).softmax(0)
        weighted = shares[:, None, None, None] * functional.layer_norm(layers, layers.shape[-1:])
        return functional.dropout(weighted.sum(0), _TASK_DROPOUT, self.training)


class ElmoForSequenceClassification(_ElmoForTask):
    def forward(self, input_ids: Tensor, attention_mask: Any = None, labels: Any = None) -> Any:
        mixed = self.mixed(input_ids, attention_mask)
        if attention_mask is not None:
            mixed = mixed.masked_fill(attention_mask[..., None] == 0, -torch.inf)
        logits = self.classifier(mixed.amax(1))
        loss = None if labels is None else self.loss_function(labels, logits, self.config)
        return SequenceClassifierOutput(loss=loss, logits=logits)


class ElmoForTokenClassification(_ElmoForTask):
    def forward(self, input_ids: Tensor, attention_mask: Any = None, labels: Any = None) -> Any:
        logits = self.classifier(self.mixed(input_ids, attention_mask))
        loss = None if labels is None else self.loss_function(logits, labels, self.config)
        return TokenClassifierOutput(loss=loss, logits=logits)


class ElmoForQuestionAnswering(_ElmoForTask):
    def forward(self, input_ids: Tensor, attention_mask: Any = None, **positions: Tensor) -> Any:
        starts, ends = self.classifier(self.mixed(input_ids, attention_mask)).unbind(-1)
        loss = self.loss_function(starts, ends, **positions) if positions else None
        return QuestionAnsweringModelOutput(loss=loss, start_logits=starts, end_logits=ends)


transformers.AutoConfig.register(ElmoConfig.model_type, ElmoConfig, exist_ok=True)
transformers.AutoModel.register(ElmoConfig, ElmoModel, exist_ok=True)
for _head in _ElmoForTask.__subclasses__():
    _auto_class = getattr(transformers, _head.__name__.replace("Elmo", "AutoModel"))
    _auto_class.register(ElmoConfig, _head, exist_ok=True)
