"""Trains a small GPT under DistributedDataParallel, on text that it makes itself.

    envctl run torchrun --nproc-per-node 2 examples/pretrain_gpt.py

It uses NCCL where there are GPUs and gloo elsewhere, and also runs without torchrun.
"""

from __future__ import annotations

import argparse
import os
import random

import torch
import torch.distributed as dist

# The optimizer imports this later, when its default arguments would keep the process group alive.
import torch.distributed.nn
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

VOCABULARY = 128  # ASCII


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project_in = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project_out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        q, k, v = self.project_in(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.project_out(attended.transpose(1, 2).reshape(batch, length, width))
        return x + self.mlp(x)


class GPT(nn.Module):
    def __init__(self, context: int, width: int = 64, heads: int = 4, layers: int = 2) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Parameter(torch.zeros(context, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, VOCABULARY))

    def forward(self, tokens: Tensor) -> Tensor:
        return self.head(self.blocks(self.tokens(tokens) + self.positions))


def make_corpus(sentences: int = 2000) -> Tensor:
    choose = random.Random(0).choice
    subjects = ["the solver", "a loader", "every rank", "the driver", "one kernel"]
    verbs = ["finds", "links", "reduces", "checks", "launches"]
    objects = ["a library", "the gradients", "each symbol", "its workers", "the lock"]
    text = "".join(
        f"{choose(subjects)} {choose(verbs)} {choose(objects)}. " for _ in range(sentences)
    )
    return torch.tensor(list(text.encode()))


def join_group() -> torch.device:
    """Starts the process group, and returns this rank's device."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(device)
    backend = "nccl" if device.type == "cuda" else "gloo"
    if "RANK" in os.environ:
        dist.init_process_group(backend)
    else:
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)
    return device


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small GPT.")
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--batch", type=int, default=16, help="sequences for each rank")
    parser.add_argument("--context", type=int, default=48)
    options = parser.parse_args()

    device = join_group()
    rank, ranks = dist.get_rank(), dist.get_world_size()
    if rank == 0:
        print(f"torch {torch.__version__}, {dist.get_backend()}, world size {ranks}", flush=True)
    torch.manual_seed(rank)  # Each rank draws its own batches; DDP shares rank 0's weights.
    model = DistributedDataParallel(GPT(options.context).to(device))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    windows = make_corpus().unfold(0, options.context + 1, 1)

    for step in range(1, options.steps + 1):
        batch = windows[torch.randint(len(windows), (options.batch,))].to(device)
        loss = F.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step == 1 or step % 10 == 0:
            total = loss.detach()
            dist.all_reduce(total)
            if rank == 0:
                print(f"step {step} loss {total.item() / ranks:.4f}", flush=True)

    # DDP's hooks hold the group, and gloo can abort at exit if it outlives the interpreter.
    del model
    dist.all_reduce(torch.zeros(1, device=device))  # No rank leaves before the others are done.
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
