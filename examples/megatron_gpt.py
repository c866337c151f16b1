"""Trains a small GPT with megatron-core on one or more GPUs, on sequences that it makes itself.

    envctl create --profile megatron
    envctl run torchrun --nproc-per-node 2 examples/megatron_gpt.py

The model is split across the ranks by tensor parallelism. It uses TransformerEngine's layers where
the environment has them, and Megatron's own otherwise.
"""

from __future__ import annotations

import os
from importlib.util import find_spec

import torch
from megatron.core import parallel_state
from megatron.core.models.gpt import GPTModel, gpt_layer_specs
from megatron.core.tensor_parallel import model_parallel_cuda_manual_seed
from megatron.core.transformer import TransformerConfig
from torch import Tensor

VOCABULARY, CONTEXT, BATCH, STEPS = 128, 64, 16, 100


def make_model(ranks: int) -> GPTModel:
    config = TransformerConfig(
        num_layers=2,
        hidden_size=128,
        num_attention_heads=8,
        tensor_model_parallel_size=ranks,
        hidden_dropout=0.0,
        attention_dropout=0.0,
    )
    if find_spec("transformer_engine"):
        layers = gpt_layer_specs.get_gpt_layer_with_transformer_engine_spec()
    else:
        layers = gpt_layer_specs.get_gpt_layer_local_spec()
    return GPTModel(config, layers, vocab_size=VOCABULARY, max_sequence_length=CONTEXT).cuda()


def make_batch() -> Tensor:
    """Arithmetic progressions: the next token follows from the two before it."""
    start = torch.randint(VOCABULARY, (BATCH, 1))
    stride = torch.randint(1, 4, (BATCH, 1))
    return ((start + stride * torch.arange(CONTEXT + 1)) % VOCABULARY).cuda()


def main() -> None:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    ranks = torch.distributed.get_world_size()
    parallel_state.initialize_model_parallel(tensor_model_parallel_size=ranks)
    torch.manual_seed(0)  # The ranks of one model must see the same batches.
    model_parallel_cuda_manual_seed(0)

    model = make_model(ranks)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    positions = torch.arange(CONTEXT, device="cuda").expand(BATCH, CONTEXT)
    future = torch.ones(1, 1, CONTEXT, CONTEXT, dtype=torch.bool, device="cuda").triu(1)
    for step in range(1, STEPS + 1):
        batch = make_batch()
        loss = model(batch[:, :-1], positions, future, labels=batch[:, 1:]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if (step == 1 or step % 20 == 0) and torch.distributed.get_rank() == 0:
            print(f"step {step} loss {loss.item():.4f}", flush=True)

    parallel_state.destroy_model_parallel()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
