"""Takes steps with compiled ops, and compares each with plain torch: `steps.py NAME...`."""

import sys

import torch
import torch.nn.functional as F


def report(name, ours, reference, tolerance):
    error = ((ours.float() - reference).norm() / reference.norm()).item()
    print(f"{name}: relative error {error:.1e}")
    assert error < tolerance


def adam(name, make_optimizer, device):
    start = torch.randn(4099, device=device)
    ours, reference = (start.clone().requires_grad_() for _ in range(2))
    settings = {"lr": 1e-2, "weight_decay": 0.1}
    optimizers = make_optimizer([ours], **settings), torch.optim.AdamW([reference], **settings)
    for _ in range(3):
        gradient = torch.randn_like(start)
        ours.grad, reference.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    report(name, ours.detach() - start, reference.detach() - start, 1e-3)


def cpu_adam():
    import deepspeed.ops.adam.cpu_adam_op  # noqa: F401 (prebuilt, so nothing compiles now)
    from deepspeed.ops.adam import DeepSpeedCPUAdam

    adam("cpu_adam", DeepSpeedCPUAdam, "cpu")


def fused_adam():
    import deepspeed.ops.adam.fused_adam_op  # noqa: F401 (likewise)
    from deepspeed.ops.adam import FusedAdam

    adam("fused_adam", FusedAdam, "cuda")


def megablocks():
    from megablocks import Arguments, dMoE

    width, inner, experts = 256, 512, 4
    arguments = Arguments(
        hidden_size=width,
        ffn_hidden_size=inner,
        moe_num_experts=experts,
        moe_top_k=1,
        moe_loss_weight=0,
        mlp_impl="grouped",
        bias=False,
        return_bias=False,
        fp16=False,
        bf16=True,
    )
    layer = dMoE(arguments).cuda().bfloat16()
    x = torch.randn(8, 128, width, device="cuda", dtype=torch.bfloat16)
    output = layer(x)
    output.float().square().sum().backward()

    # The reference takes the layer's routing, since a near tie may fall either way in bf16.
    _, weight, expert = (each.detach() for each in layer.router(x))
    mlp = layer.experts.mlp
    w1, w2 = (w.detach().float().requires_grad_() for w in (mlp.w1, mlp.w2))
    hidden = torch.einsum("td,eid->eti", x.float().view(-1, width), w1.view(experts, inner, width))
    by_expert = F.gelu(hidden, approximate="tanh") @ w2.view(experts, inner, width)
    reference = by_expert[expert.view(-1), torch.arange(expert.numel())] * weight.float()
    reference.square().sum().backward()
    report("megablocks output", output.view(-1, width), reference, 2e-2)

    for name, ours, plain in (("w1", mlp.w1, w1), ("w2", mlp.w2, w2)):
        before = plain.detach().clone()
        rate = (before.norm() / plain.grad.norm()).item()  # A step that bf16 can resolve.
        torch.optim.SGD([ours, plain], lr=rate).step()
        report(f"megablocks step of {name}", ours.float() - before, plain - before, 3e-2)


torch.manual_seed(0)
for step in sys.argv[1:]:
    {"cpu_adam": cpu_adam, "fused_adam": fused_adam, "megablocks": megablocks}[step]()
