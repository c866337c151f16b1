"""Causal attention and its gradient, beside torch's own in float32."""

import torch
from envctl_selftest import DEVICE, compare
from flash_attn import flash_attn_qkvpacked_func

qkv = torch.randn(2, 256, 3, 4, 64, device=DEVICE, dtype=torch.float16, requires_grad=True)
plain = qkv.detach().float().requires_grad_()
ours = flash_attn_qkvpacked_func(qkv, causal=True)
q, k, v = plain.permute(2, 0, 3, 1, 4)
reference = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
reference = reference.transpose(1, 2)
for output in (ours, reference):
    output.float().square().sum().backward()
print(
    compare("output", ours, reference, 1e-2),
    compare("gradient", qkv.grad, plain.grad, 1e-2),
    sep=", ",
)
