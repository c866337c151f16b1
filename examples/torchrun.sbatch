#!/bin/bash
# Trains across all nodes of a job, from one file: an image, or a pack for each node's own disk.
#
#   envctl pack env.sqsh
#   sbatch --gpus-per-node 8 --cpus-per-task 64 torchrun.sbatch env.sqsh pretrain_gpt.py --steps 200
#
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --time=30
set -euo pipefail
pack=$1
shift

if [[ $pack == *.sqsh ]]; then
  from=(--image "$pack")
  srun envctl jit-cache load "${from[@]}" kernels.jit
  start=(envctl run "${from[@]}")
else
  prefix=$(envctl stage --jit-cache kernels.jit "$pack")
  from=(--prefix "$prefix")
  start=(env "PATH=$prefix/bin:$PATH")
fi

# Load the site's fabric modules here. Their libraries and their NCCL_* and FI_* settings stay in
# effect in the environment.

head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
address=$(scontrol show node "$head" | sed -n 's/.*NodeAddr=\([^ ]*\).*/\1/p')
# Jobs may share a node, so each takes a port of its own.
port=$((20000 + SLURM_JOB_ID % 10000))

# One torchrun a node, and under it one rank for each GPU. Some releases of srun do not take
# --cpus-per-task over from sbatch, hence --whole.
# shellcheck disable=SC2016 # Each node fills in its own number.
srun --whole --kill-on-bad-exit "${start[@]}" \
  sh -c 'exec "$0" --node-rank "$SLURM_NODEID" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" "$@"' \
  torchrun --nnodes "$SLURM_JOB_NUM_NODES" --master-addr "$address" \
  --master-port "$port" "$@"

# The next job then need not compile its kernels again.
srun envctl jit-cache save "${from[@]}" kernels.jit
