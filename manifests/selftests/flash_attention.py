"""flash-attn's causal attention."""

import torch
from envctl_selftest import compare_attention
from flash_attn import flash_attn_func


def attend(*qkv: torch.Tensor) -> torch.Tensor:
    return flash_attn_func(*(each.transpose(1, 2) for each in qkv), causal=True).transpose(1, 2)


print(compare_attention(attend))
