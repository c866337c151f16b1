"""TransformerEngine's linear layer: in FP8 where the GPU has it, else in float16."""

import torch
import transformer_engine.pytorch as te
from envctl_selftest import compare_linear
from transformer_engine.common.recipe import DelayedScaling

FP8 = torch.cuda.get_device_capability() >= (8, 9)
layer = te.Linear(512, 256, bias=False, params_dtype=torch.float16)


def forward(x: torch.Tensor) -> torch.Tensor:
    with te.fp8_autocast(enabled=FP8, fp8_recipe=DelayedScaling()):
        return layer(x)


report = compare_linear(layer, forward, 0.15 if FP8 else 1e-2)
print("FP8:" if FP8 else "float16, since this GPU has no FP8:", report)
