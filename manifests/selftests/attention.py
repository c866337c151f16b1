"""torch's own attention, and which of its kernels ran."""

import torch
from envctl_selftest import compare_attention

KERNELS = {"Flash": "flash attention", "Cudnn": "cuDNN", "Efficient": "memory-efficient attention"}
steps: list[str] = []


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    output = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    steps.append(output.grad_fn.name())
    return output


report = compare_attention(attend)
kernel = next((KERNELS[word] for word in KERNELS if word in steps[0]), "unfused attention (slow)")
print(f"{kernel}: {report}")
