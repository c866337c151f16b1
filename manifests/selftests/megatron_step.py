"""Trains a small GPT with Megatron's optimizer, saves a checkpoint, and loads it into another."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from pathlib import Path

import torch
import torch.distributed as dist
from envctl_selftest import DEVICE, compare, half_precision, transformer_engine_backend
from megatron.core import dist_checkpointing, parallel_state
from megatron.core.distributed import DistributedDataParallel, DistributedDataParallelConfig
from megatron.core.models.gpt import GPTModel, gpt_layer_specs
from megatron.core.optimizer import OptimizerConfig, get_megatron_optimizer
from megatron.core.tensor_parallel import model_parallel_cuda_manual_seed
from megatron.core.transformer import TransformerConfig

HAS_ENGINE = find_spec("transformer_engine") is not None
FP8 = HAS_ENGINE and torch.cuda.get_device_capability() >= (8, 9)
BF16 = half_precision() == torch.bfloat16
DTYPE = torch.bfloat16 if BF16 else torch.float32
TOKENS = 128


def make_model() -> GPTModel:
    config = TransformerConfig(
        num_layers=2,
        hidden_size=256,
        num_attention_heads=4,
        hidden_dropout=0.0,
        attention_dropout=0.0,
        bias_dropout_fusion=find_spec("triton") is not None,
        bf16=BF16,
        params_dtype=DTYPE,
        fp8="hybrid" if FP8 else None,
    )
    if HAS_ENGINE:
        layers = gpt_layer_specs.get_gpt_layer_with_transformer_engine_spec()
    else:
        layers = gpt_layer_specs.get_gpt_layer_local_spec()
    return GPTModel(config, layers, TOKENS, TOKENS).to(DEVICE, DTYPE)


def losses_of(model: torch.nn.Module) -> torch.Tensor:
    positions = torch.arange(TOKENS, device=DEVICE).expand(4, TOKENS)
    future = torch.ones(1, 1, TOKENS, TOKENS, dtype=torch.bool, device=DEVICE).triu(1)
    return model(positions, positions, future, labels=(positions + 1) % TOKENS)


def train(model: GPTModel) -> tuple[float, float]:
    wrapped = DistributedDataParallel(model.config, DistributedDataParallelConfig(), model)
    settings = OptimizerConfig(lr=3e-4, bf16=BF16, params_dtype=DTYPE)
    optimizer = get_megatron_optimizer(settings, [wrapped])
    history = []
    for _ in range(10):
        wrapped.zero_grad_buffer()
        optimizer.zero_grad()
        loss = losses_of(wrapped).mean()
        loss.backward()
        wrapped.finish_grad_sync()
        optimizer.step()
        history.append(loss.item())
    return history[0], history[-1]


def fast_paths(model: GPTModel) -> str:
    if not HAS_ENGINE:
        return "Megatron's own layers, with unfused attention (slow)"
    in_fp8 = any(getattr(each, "fp8", False) is True for each in model.modules())
    return f"{transformer_engine_backend()}, {'FP8' if in_fp8 else 'no FP8'}"


def main() -> None:
    # Each process works alone, since the nodes need not share a directory.
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    parallel_state.initialize_model_parallel()
    model_parallel_cuda_manual_seed(0)
    trained, restored = make_model(), make_model()
    first, last = train(trained)
    if not last < 0.9 * first:
        sys.exit(f"training is wrong: the loss went from {first:.2f} to {last:.2f}")

    checkpoint = Path(f"checkpoint-{os.environ['LOCAL_RANK']}")
    checkpoint.mkdir()
    dist_checkpointing.save(trained.sharded_state_dict(), str(checkpoint))
    restored.load_state_dict(
        dist_checkpointing.load(restored.sharded_state_dict(), str(checkpoint))
    )
    weights = [
        torch.nn.utils.parameters_to_vector(each.parameters()) for each in (restored, trained)
    ]
    report = compare("checkpoint", weights[0], weights[1], 1e-6)
    dist.destroy_process_group()
    print(f"{fast_paths(trained)}: loss {first:.2f} to {last:.2f}, {report}")


if __name__ == "__main__":  # Saving may start further Pythons.
    main()
