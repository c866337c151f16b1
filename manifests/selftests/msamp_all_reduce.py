"""MS-AMP's FP8 all-reduce beside a plain one. Without its shim and MSCCL, NCCL adds the bytes as
integers, and reports no error."""

import torch
import torch.distributed as dist
from envctl_selftest import DEVICE, compare, join_group, leave_group, skip
from msamp.common.dtype import Dtypes
from msamp.operators.dist_op import DistOp

join_group()
rank, ranks = dist.get_rank(), dist.get_world_size()
# FP8 rounds after each addition, so only about four ranks give values and the others zero.
torch.manual_seed(rank)
values = (torch.rand(4096, device=DEVICE) + 1) * (rank % max(ranks // 4, 1) == 0)
narrow = values.to(torch.float8_e4m3fn)
plain = narrow.float()
dist.all_reduce(plain)
DistOp.all_reduce(narrow.view(torch.uint8), Dtypes.kfloat8_e4m3)
report = compare("sum", narrow.float(), plain, 0.1)
leave_group()
if ranks == 1:
    skip("MSCCL starts, but it takes two GPUs to add anything")
print(f"{ranks} ranks, {report}")
