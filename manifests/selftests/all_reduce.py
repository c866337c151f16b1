"""A sum over all ranks. It reports the transport, since NCCL falls back to sockets in silence."""

from __future__ import annotations

import glob
import os
import re
import time
from pathlib import Path

LOG = Path(f"nccl-{os.environ['LOCAL_RANK']}.log").absolute()
os.environ.update(NCCL_DEBUG="INFO", NCCL_DEBUG_FILE=str(LOG), NCCL_DEBUG_SUBSYS="INIT,P2P,SHM,NET")

import torch  # noqa: E402 (NCCL must see those variables)
import torch.distributed as dist  # noqa: E402
from envctl_selftest import DEVICE, compare, join_group, leave_group  # noqa: E402


def bus_bandwidth(ranks: int) -> float:
    """In GB/s, as nccl-tests count it: what each link of a ring would carry."""
    data = torch.zeros(1 << (24 if DEVICE.type == "cuda" else 21), device=DEVICE)

    def seconds(rounds: int) -> float:
        start = time.perf_counter()
        for _ in range(rounds):
            dist.all_reduce(data)
        data[0].item()
        return (time.perf_counter() - start) / rounds

    seconds(2)
    return float(4 * data.numel() * 2 * (ranks - 1) / ranks / seconds(10) / 1e9)


def transport() -> str:
    if DEVICE.type != "cuda":
        return "gloo"
    log = LOG.read_text(errors="replace")
    links = sorted(set(re.findall(r" via ((?:NET/)?\w+)", log)))
    networks = re.findall(r"Using network (.+)", log)
    text = "NCCL over " + ", ".join(links) if links else "NCCL"
    if "NET/Socket" in links and glob.glob("/sys/class/infiniband/*"):
        return text + " (slow: this node has InfiniBand, and NCCL does not use it)"
    return text if links or not networks else f"{text} (its network would be {networks[0]})"


join_group()
rank, ranks = dist.get_rank(), dist.get_world_size()
pattern = torch.arange(1, 4100, dtype=torch.float32, device=DEVICE)
total = pattern * (rank + 1)
dist.all_reduce(total)
compare("sum", total, pattern * (ranks * (ranks + 1) // 2), 1e-5)
if ranks == 1:
    report = f"1 rank, so no link was tested; {transport()}"
else:
    speed = bus_bandwidth(ranks)
    report = f"{ranks} ranks, {transport()}, {speed:.1f} GB/s"
leave_group()
print(report)
