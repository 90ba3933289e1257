"""A plain LSTM language model, which transformers lacks. Importing this registers it there."""

from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutput, CausalLMOutput


class LstmConfig(transformers.PreTrainedConfig):
    model_type = "tokwb_lstm"
    vocab_size: int = 1
    hidden_size: int = 1
    num_hidden_layers: int = 1
    max_position_embeddings: int = 1
    tie_word_embeddings: bool = True
    bos_token_id: int | None = None
    eos_token_id: int | None = None
    use_cache: bool = False


def run_lstm(lstm: nn.LSTM, x: Tensor, state: Any = None) -> tuple[Tensor, Any]:
    """Run it in float32. Under autocast cuDNN's runs in float16, whose small gradients vanish."""
    with torch.autocast(x.device.type, enabled=False):
        outputs, state = lstm(x.float(), state)
    return outputs, state


def mirrored(rows: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row within its own length, so that the padding stays last."""
    position = torch.arange(rows.shape[1], device=rows.device)
    mirror = (lengths[:, None] - 1 - position) % len(position)
    return rows.gather(1, mirror[..., None].expand_as(rows))


class _Body(nn.Module):
    def __init__(self, config: LstmConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.embed_tokens = nn.Embedding(config.vocab_size, width)
        self.lstm = nn.LSTM(width, 2 * width, config.num_hidden_layers, batch_first=True)
        self.projection = nn.Linear(2 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, input_ids: Tensor, **_: Any) -> BaseModelOutput:
        return BaseModelOutput(last_hidden_state=self.read(self.embed_tokens(input_ids)))

    def read(self, embedded: Tensor) -> Any:
        return self.norm(self.projection(run_lstm(self.lstm, embedded)[0]))


class LstmForCausalLM(transformers.PreTrainedModel, transformers.GenerationMixin):
    config: LstmConfig
    base_model_prefix = "model"
    _tied_weights_keys: ClassVar = {"lm_head.weight": "model.embed_tokens.weight"}  # type: ignore[misc]

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config)
        self.model = _Body(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)
        self.post_init()  # type: ignore[no-untyped-call]

    def forward(self, input_ids: Tensor, attention_mask: Any = None, **_: Any) -> CausalLMOutput:
        """The logits after each token. Pad on the right, since `attention_mask` is not read."""
        return CausalLMOutput(logits=self.lm_head(self.model(input_ids).last_hidden_state))


transformers.AutoConfig.register(LstmConfig.model_type, LstmConfig, exist_ok=True)
transformers.AutoModelForCausalLM.register(LstmConfig, LstmForCausalLM, exist_ok=True)
