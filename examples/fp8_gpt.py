"""Trains one small GPT twice, in bf16 and with FP8 matrix products, and compares the losses.

    envctl create --profile fp8
    envctl run python examples/fp8_gpt.py

It needs an Ada or newer GPU. The model is too small to gain speed: FP8 pays from widths of a few
thousand, and only under `torch.compile`.
"""

from __future__ import annotations

import argparse
import sys

import torch
import torch.nn.functional as F
from pretrain_gpt import GPT, make_corpus
from torchao.float8 import convert_to_float8_training

CONTEXT, BATCH, WIDTH = 128, 32, 512
REPORT_EVERY = 20


def train(fp8: bool, steps: int, compiled: bool) -> list[float]:
    """Returns the mean loss of each stretch of steps."""
    torch.manual_seed(0)  # The same weights and batches each time.
    model = GPT(CONTEXT, WIDTH, heads=8, layers=4).cuda()
    if fp8:
        # The output layer stays in bf16, as is usual.
        convert_to_float8_training(model.blocks)
    forward = torch.compile(model) if compiled else model
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
    windows = make_corpus().unfold(0, CONTEXT + 1, 1)

    losses = []
    for _ in range(steps):
        batch = windows[torch.randint(len(windows), (BATCH,))].cuda()
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(forward(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return [float(stretch.mean()) for stretch in torch.stack(losses).split(REPORT_EVERY)]


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare FP8 training with bf16.")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--no-compile", action="store_true", help="start sooner, and run slower")
    options = parser.parse_args()
    if not torch.cuda.is_available() or torch.cuda.get_device_capability() < (8, 9):
        sys.exit("FP8 needs an Ada or newer GPU (sm_89), and this node shows none")

    bf16, fp8 = (train(each, options.steps, not options.no_compile) for each in (False, True))
    for index, (wide, narrow) in enumerate(zip(bf16, fp8), start=1):
        print(f"step {min(index * REPORT_EVERY, options.steps)} bf16 {wide:.4f} fp8 {narrow:.4f}")
    # Single stretches say little: where the loss falls fast, two runs in bf16 differ by 7% too.
    gap = abs(sum(fp8) - sum(bf16)) / sum(bf16)
    print(f"over the whole run, FP8's mean loss is within {gap:.1%} of bf16's")
    if not gap < 0.05:
        sys.exit("that is too far")


if __name__ == "__main__":
    main()
