"""apex's fused optimizer, which is in `amp_C`."""

from apex.optimizers import FusedAdam
from envctl_selftest import compare_adam

print(compare_adam(FusedAdam))
