"""DeepSpeed's optimizer for offloading, which is compiled for the target's CPU level."""

import os

# With no GPU in sight, DeepSpeed would pass over the op that was built, and compile another.
os.environ.setdefault("DS_ACCELERATOR", "cuda")

from deepspeed.ops.adam import DeepSpeedCPUAdam  # noqa: E402
from envctl_selftest import compare_adam  # noqa: E402

print(compare_adam(DeepSpeedCPUAdam))
