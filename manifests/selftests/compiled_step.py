"""A step under `torch.compile`, beside the same step without it."""

import copy
import os
import shutil

import torch
import torch._dynamo
from envctl_selftest import DEVICE, compare, skip
from torch import nn
from torch._inductor import metrics

if not torch._dynamo.is_dynamo_supported():
    skip("this torch cannot compile on this Python")
if not any(shutil.which(each) for each in (os.environ.get("CC", "gcc"), "clang")):
    skip("Triton finds no C compiler; `envctl add cxx-compiler` gives it one")
# Or a kernel of an earlier run would be taken, and nothing compiled.
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["TRITON_CACHE_DIR"] = os.path.abspath("cache")

plain = nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.LayerNorm(512), nn.Linear(512, 8)).to(
    DEVICE
)
ours = copy.deepcopy(plain)
x = torch.randn(64, 256, device=DEVICE)
for model in (plain, torch.compile(ours, fullgraph=True)):
    model(x).square().mean().backward()
report = compare("gradient", ours[0].weight.grad, plain[0].weight.grad, 5e-3)
count = metrics.generated_kernel_count
print(f"{count} Triton kernels:" if count else "nothing was compiled (slow):", report)
