"""Matrix products in float32 and in 16 bits, beside float64 on the CPU."""

import torch
from envctl_selftest import DEVICE, compare

a, b = torch.randn(512, 384), torch.randn(384, 256)
reference = a.double() @ b.double()
half = torch.float16 if DEVICE.type == "cuda" else torch.bfloat16
single = compare("float32", a.to(DEVICE) @ b.to(DEVICE), reference, 2e-3)  # TF32 may be on.
narrow = compare("16-bit", a.to(DEVICE, half) @ b.to(DEVICE, half), reference, 2e-2)
where = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "the CPU"
print(f"on {where}: {single}, {narrow}")
