"""What self-tests share. Every script of a manifest may import it."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, NoReturn

import torch
import torch.distributed as dist
from torch import Tensor, nn

DEVICE = torch.device(os.environ["ENVCTL_SELFTEST_DEVICE"])
if DEVICE.type == "cuda":
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
torch.manual_seed(0)


def skip(reason: str) -> NoReturn:
    print(reason)
    sys.exit(77)


def compare(what: str, ours: Tensor, reference: Tensor, tolerance: float) -> str:
    """Fails the test unless the two agree; returns the words for its report."""
    ours, reference = (each.detach().double().cpu() for each in (ours, reference))
    error = float((ours - reference).norm() / reference.norm())
    if not error < tolerance:  # Also for NaN.
        sys.exit(f"{what} is wrong: its relative error is {error:.1e}, over {tolerance:.0e}")
    return f"{what} error {error:.0e}"


def join_group() -> None:
    dist.init_process_group("nccl" if DEVICE.type == "cuda" else "gloo")


def leave_group() -> None:
    dist.all_reduce(torch.zeros(1, device=DEVICE))  # No rank leaves before the others are done.
    dist.destroy_process_group()


def compare_adam(make_optimizer: Callable[..., Any]) -> str:
    """Three steps beside torch's AdamW. The size is odd, so that vector code meets a remainder."""
    start = torch.randn(4099, device=DEVICE)
    ours, reference = (start.clone().requires_grad_() for _ in range(2))
    settings = {"lr": 1e-2, "weight_decay": 0.1}
    optimizers = make_optimizer([ours], **settings), torch.optim.AdamW([reference], **settings)
    for _ in range(3):
        gradient = torch.randn_like(start)
        ours.grad, reference.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    return compare("step", ours - start, reference - start, 1e-3)


def compare_linear(layer: Any, forward: Callable[[Tensor], Tensor], tolerance: float) -> str:
    """The output and the weight's gradient of a layer with no bias, beside plain float32."""
    x = torch.randn(256, layer.weight.shape[1], device=DEVICE, dtype=layer.weight.dtype)
    weight = layer.weight.detach().float().clone().requires_grad_()
    ours, reference = forward(x), nn.functional.linear(x.float(), weight)
    upstream = torch.randn_like(reference)
    ours.backward(upstream.to(ours.dtype))
    reference.backward(upstream)
    output = compare("output", ours, reference, tolerance)
    return f"{output}, {compare('gradient', layer.weight.grad, weight.grad, tolerance)}"


def half_precision() -> torch.dtype:
    return torch.bfloat16 if torch.cuda.get_device_capability() >= (8, 0) else torch.float16


def compare_attention(attend: Callable[[Tensor, Tensor, Tensor], Tensor]) -> str:
    """Causal attention over (batch, head, token, 64) and its gradient, beside plain float32."""
    qkv = torch.randn(3, 2, 4, 256, 64, device=DEVICE, dtype=half_precision(), requires_grad=True)
    plain = qkv.detach().float().requires_grad_()
    q, k, v = plain
    future = torch.ones(256, 256, dtype=torch.bool, device=DEVICE).triu(1)
    reference = (q @ k.mT / 8).masked_fill(future, -torch.inf).softmax(-1) @ v
    ours = attend(*qkv)
    for output in (ours, reference):
        output.float().square().sum().backward()
    report = compare("output", ours, reference, 2e-2)
    return f"{report}, {compare('gradient', qkv.grad, plain.grad, 2e-2)}"


def transformer_engine_backend() -> str:
    """The kernel that TransformerEngine's last attention took."""
    modules = [
        vars(each) for name, each in sys.modules.items() if "engine.pytorch.attention" in name
    ]
    chosen = next(each["_attention_backends"] for each in modules if "_attention_backends" in each)
    if chosen["use_flash_attention"]:
        return "flash-attn"
    return (
        "cuDNN's fused attention" if chosen["use_fused_attention"] else "unfused attention (slow)"
    )
