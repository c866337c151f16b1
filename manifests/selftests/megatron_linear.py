"""A linear layer that is split over all ranks, beside the whole one."""

import torch
import torch.distributed as dist
from envctl_selftest import DEVICE, compare, join_group, leave_group
from megatron.core import ModelParallelConfig, parallel_state, tensor_parallel

join_group()
ranks = dist.get_world_size()
parallel_state.initialize_model_parallel(tensor_model_parallel_size=ranks)
tensor_parallel.model_parallel_cuda_manual_seed(0)
layer = tensor_parallel.ColumnParallelLinear(
    128,
    64 * ranks,
    config=ModelParallelConfig(tensor_model_parallel_size=ranks),
    init_method=torch.nn.init.xavier_normal_,
    bias=False,
    gather_output=True,
)
x = torch.randn(16, 2, 128).to(DEVICE)
parts = [torch.empty_like(layer.weight) for _ in range(ranks)]
dist.all_gather(parts, layer.weight.detach())
report = compare("output", layer(x)[0], x @ torch.cat(parts).T, 5e-3)
leave_group()
print(f"tensor parallel size {ranks}, {report}")
