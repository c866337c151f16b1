"""DeepSpeed's fused optimizer."""

from deepspeed.ops.adam import FusedAdam
from envctl_selftest import compare_adam

print(compare_adam(FusedAdam))
