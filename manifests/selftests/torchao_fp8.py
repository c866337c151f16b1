"""A linear layer whose three matrix products are in FP8."""

import torch
from envctl_selftest import DEVICE, compare_linear
from torchao.float8 import convert_to_float8_training

model = torch.nn.Sequential(torch.nn.Linear(512, 256, bias=False)).to(DEVICE, torch.bfloat16)
convert_to_float8_training(model)
if type(model[0]) is torch.nn.Linear:
    raise SystemExit("torchao left the layer as it was")
# The gradient's format has two bits of mantissa.
print(compare_linear(model[0], model, 0.1))
