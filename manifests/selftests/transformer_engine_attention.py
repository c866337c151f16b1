"""TransformerEngine's causal attention, which opens cuDNN's parts only now."""

import torch
import transformer_engine.pytorch as te
from envctl_selftest import compare_attention, transformer_engine_backend

layer = te.DotProductAttention(4, 64, attn_mask_type="causal", qkv_format="bshd")


def attend(*qkv: torch.Tensor) -> torch.Tensor:
    output = layer(*(each.transpose(1, 2).contiguous() for each in qkv))
    return output.unflatten(-1, (4, 64)).transpose(1, 2)


report = compare_attention(attend)
print(f"{transformer_engine_backend()}: {report}")
