"""A dropless mixture of experts and its gradients, beside every expert applied to every token."""

from importlib.util import find_spec

import torch
import torch.nn.functional as F
from envctl_selftest import DEVICE, compare
from megablocks.layers.arguments import Arguments
from megablocks.layers.dmoe import dMoE

WIDTH, INNER, EXPERTS = 256, 512, 4

# Without grouped_gemm it uses its block-sparse kernels.
kernels = {"mlp_impl": "grouped"} if find_spec("grouped_gemm") else {}
arguments = Arguments(
    hidden_size=WIDTH,
    ffn_hidden_size=INNER,
    moe_num_experts=EXPERTS,
    moe_top_k=1,
    moe_loss_weight=0,
    bias=False,
    return_bias=False,
    fp16=False,
    bf16=True,
    **kernels,
)
layer = dMoE(arguments).to(DEVICE, torch.bfloat16)
x = torch.randn(8, 128, WIDTH, device=DEVICE, dtype=torch.bfloat16)
output = layer(x)
output.float().square().sum().backward()

# The reference takes the layer's routing, since a near tie may fall either way in bf16.
_, weight, expert = (each.detach() for each in layer.router(x))
mlp = layer.experts.mlp
w1, w2 = (w.detach().float().requires_grad_() for w in (mlp.w1, mlp.w2))
hidden = torch.einsum("td,eid->eti", x.float().view(-1, WIDTH), w1.view(EXPERTS, INNER, WIDTH))
by_expert = F.gelu(hidden, approximate="tanh") @ w2.view(EXPERTS, INNER, WIDTH)
reference = by_expert[expert.view(-1), torch.arange(expert.numel())] * weight.float().view(-1, 1)
reference.square().sum().backward()

gradients = [torch.cat([a.grad, b.grad]) for a, b in ((mlp.w1, mlp.w2), (w1, w2))]
print(
    compare("output", output.view(-1, WIDTH), reference, 2e-2),
    compare("gradient", gradients[0], gradients[1], 3e-2),
    sep=", ",
)
