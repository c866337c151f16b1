"""The built-in recipes whose sources are repositories, against real torch and real toolchains.

Small repositories of the same shape take the place of those sources. All else is real, so the first
run compiles flash-attn for hours; set ENVCTL_CACHE to keep it.
"""

import shutil
import subprocess

import pytest
from kit import EXAMPLE, Project, losses
from sources import commit
from stand_ins import APEX_24, APEX_25, MSAMP, MSCCL, TRANSFORMER_ENGINE

pytestmark = pytest.mark.full

SOURCES = {"msccl": MSCCL, "msamp": MSAMP, "transformer-engine": TRANSFORMER_ENGINE}


@pytest.fixture(scope="module")
def arguments(tmp_path_factory):
    words = ["create", "--profile", "msamp-sm89"]
    for name, files in SOURCES.items():
        folder = tmp_path_factory.mktemp(name)
        commit(folder, files)
        words += ["--source", f"{name}={folder}"]
    return words


@pytest.fixture(scope="module")
def moved(real_project, arguments):
    """Made under the host's wrong settings, and then moved."""
    project = real_project("msamp")
    project.envctl(*arguments, CC="/bin/false", CUDA_HOME="/absent", TORCH_CUDA_ARCH_LIST="3.5")
    return Project(shutil.move(project.folder, f"{project.folder} moved"), **project.variables)


def test_torch_calls_the_fork_through_the_shim(moved):
    code = "import torch; print(torch.cuda.nccl.unique_id().split(bytes(1))[0].decode())"
    assert moved.python(code) == "fork through the shim"
    assert moved.python("import torch; print(torch.__version__)").startswith("2.1.2")
    moved.envctl("check")


def test_the_shim_swaps_the_type_and_host_programs_do_not_get_it(moved):
    code = """if True:
        import ctypes, subprocess
        from msamp.operators.dist_op.dist_op import lib
        reduce = lambda: ctypes.CDLL(None).ncclAllReduce(0, 0, 0, 1, 0, 0, 0)
        before = reduce()
        lib.enable_fp8_e4m3()
        in_child = subprocess.getoutput("grep -c -e msamp_dist -e libnccl /proc/self/maps")
        print(before, reduce(), in_child)
    """
    assert moved.python(code).endswith("1 10 0")  # DeepSpeed prints as it is imported.


def test_extensions_in_sub_folders_use_torch_and_are_for_the_target(moved):
    code = "import torch, msamp_adamw as a, msamp_arithmetic as b; print(a.answer(), b.answer())"
    assert moved.python(code) == "42 42"
    for pattern in ("msamp_adamw*.so", "nvidia/nccl/lib/libnccl.so.2", "../../libmsamp_dist.so"):
        (path,) = next(moved.generation().glob("lib/python*/site-packages")).glob(pattern)
        assert b"/tmp/" not in path.read_bytes()
        assert moved.variables["ENVCTL_CACHE"].encode() not in path.read_bytes()
        assert "/nonexistent" not in subprocess.check_output(["readelf", "-d", path], text=True)
    report = moved.envctl("check", "--gpu", "sm_80", "--json", status=1).stdout
    assert "(msccl 2.17.1) has no kernels for sm_80, only for sm_89" in report
    assert "(msamp 0.4.0) has no kernels for sm_80, only for sm_89" in report


def test_transformer_engine_imports_and_compiles_at_run_time(moved):
    code = (
        "import transformer_engine.pytorch, transformer_engine_extensions as e; print(e.answer())"
    )
    assert moved.python(code) == "42"


def test_it_trains(moved):
    first, *_, last = losses(moved.envctl("run", "torchrun", "--standalone", EXAMPLE).stdout)
    assert last < first / 2


@pytest.mark.parametrize(
    ("files", "torch", "gpu"), [(APEX_24, "2.2.*", "sm_80"), (APEX_25, "2.11.*", "sm_100")]
)
def test_apex_is_built_for_the_target_alone(real_project, files, torch, gpu):
    project = real_project("apex")
    commit(project.folder / "apex", files)
    project.envctl("create", "--gpu", gpu, f"torch=={torch}", "apex", "--source", "apex=apex")
    code = "import apex, amp_C, fused_weight_gradient_mlp_cuda as w; print(w.answer())"
    assert project.python(code) == "42"


def test_a_second_project_compiles_nothing(moved, real_project, arguments):
    assert "Building" not in real_project("again").envctl(*arguments).stderr
