"""The main job, on real packages."""

import pytest
from kit import EXAMPLE, losses


@pytest.mark.real
def test_the_cpu_profile_trains_on_two_ranks(cpu):
    result = cpu.envctl("run", "torchrun", "--standalone", "--nproc-per-node", "2", EXAMPLE)
    first, *_, last = losses(result.stdout)
    assert last < first / 2


@pytest.mark.full
def test_the_cuda_profile_imports_a_torch_that_the_driver_can_run(real_project):
    project = real_project("cuda")
    project.envctl("create", "--profile", "cuda", "--gpu", "sm_89", "--driver", "535.104.05")
    assert project.python("import torch; print(torch.version.cuda)").startswith("12.")
    project.envctl("check")
