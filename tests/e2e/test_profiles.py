"""The built-in catalogue: what each profile chooses and refuses, and that it really installs."""

import pytest
from kit import ROOT, Project

AMPERE = ["--gpu", "sm_80", "--driver", "535.104.05"]
OLD_AMPERE = ["--gpu", "sm_80", "--driver", "510.47.03"]


@pytest.fixture
def solver(tmp_path):
    # Solving must not need the mirror, so it names a port that nothing listens on.
    return Project(tmp_path, ENVCTL_CACHE=tmp_path / "cache", ENVCTL_MIRROR="http://127.0.0.1:1")


def stack(solver, *arguments):
    return solver.json("create", "--dry-run", *arguments)["stack"]


def refusal(solver, *arguments):
    message = solver.envctl("create", *arguments, status=1).stderr
    assert not list(solver.folder.iterdir())
    return message


def test_every_profile_and_recipe_solves(solver):
    proofs = solver.json("manifest", "check")["proofs"]
    profiles = {f"profile {each['name']}" for each in solver.json("profiles")["profiles"]}
    assert profiles <= {proof["subject"] for proof in proofs}


@pytest.mark.parametrize(
    ("gpu", "driver", "cuda"),
    [("A100", "470.57.02", "11"), ("sm_89", "535.104.05", "12"), ("9.0", "580.65.06", "13")]
    + [("V100", "580.65.06", "12")],
)
def test_the_driver_and_the_gpu_decide(solver, gpu, driver, cuda):
    chosen = stack(solver, "--profile", "cuda", "--gpu", gpu, "--driver", driver)
    assert chosen["cuda"].split(".")[0] == cuda


def test_msamp_gets_torch_2_1_and_no_second_nccl(solver):
    report = solver.json("create", "--dry-run", "--profile", "msamp-sm89")
    assert (report["stack"]["torch"], report["stack"]["nccl"]) == ("2.1.2", "2.17.1")
    assert not [each for each in report["packages"] if each["name"].startswith("nvidia-nccl")]


def test_msamp_refuses_torch_2_2_for_its_symbol(solver):
    message = refusal(solver, "--profile", "msamp-sm89", "torch==2.2.*")
    assert "ncclCommRegister" in message
    assert "torch==2.1.2" in message


def test_megatron_on_an_old_driver_says_what_it_goes_without(solver):
    result = solver.envctl("create", "--dry-run", "--profile", "megatron", *OLD_AMPERE)
    assert "cuda 11.8" in result.stderr
    assert "--transformer-impl local" in result.stderr
    message = refusal(
        solver, "--profile", "megatron", *OLD_AMPERE, "--offline", "transformer-engine>=2"
    )
    assert "driver 510.47.03" in message


def test_flash_attn_gets_a_torch_that_has_a_wheel_unless_another_is_held(solver):
    target = ["--offline", "--gpu", "H100", "--driver", "580.65.06"]
    assert stack(solver, *target, "flash-attn")["torch"] == "2.9.1"
    assert stack(solver, *target, "flash-attn", "--python", "3.11")["torch"] == "2.8.0"
    assert stack(solver, *target, "flash-attn", "torch==2.11.0")["torch"] == "2.11.0"
    solver.envctl("lock", *target, "torch")
    assert stack(solver, "flash-attn")["torch"] == "2.16.0"


def test_old_torch_gets_numpy_1(solver):
    report = solver.json("create", "--dry-run", *AMPERE, "torch==2.2.*", "numpy")
    assert [p["version"][0] for p in report["packages"] if p["name"] == "numpy"] == ["1"]


def test_cuda_compat_is_never_chosen_unasked(solver):
    assert "cuda-compat" not in stack(solver, "--profile", "cuda", *AMPERE)
    assert stack(solver, "--profile", "cuda", *AMPERE, "cuda-compat")["cuda"].startswith("13")
    assert "data-centre" in refusal(solver, "cuda-compat", "--gpu", "RTX 4090", "--driver", "535")


def test_cuda_compat_keeps_a_v100_on_a_driver_branch_that_knows_it(solver):
    chosen = stack(
        solver, "--profile", "cuda", "cuda-compat", "--gpu", "V100", "--driver", "535.54"
    )
    assert chosen["cuda-compat"] == "12.9"


def test_only_cuda_code_holds_an_old_torch_to_gcc_11(solver):
    def gcc(*wanted):
        packages = solver.json("create", "--dry-run", *AMPERE, *wanted)["packages"]
        return next(int(p["version"][:2]) for p in packages if p["name"] == "gxx_linux-64")

    assert gcc("torch==2.1.2", "cuda-compiler") == gcc("torch==2.2.2", "cuda-compiler") == 11
    assert gcc("torch==2.1.2", "cxx-compiler") > 11 and gcc("torch==2.6.0", "cuda-compiler") > 11


def test_fp8_is_for_ada_and_newer_and_msamp_points_to_it(solver):
    assert "FP8 tensor cores" in refusal(solver, "--profile", "fp8", *AMPERE)
    chosen = stack(solver, "--profile", "fp8", "--gpu", "L40S", "transformer-engine")
    assert chosen["transformer-engine"].startswith("2.")
    assert "--profile fp8" in solver.envctl("create", "--dry-run", "--profile", "msamp-sm89").stderr


def test_the_docs_give_each_recipes_evidence(solver):
    page = (ROOT / "docs/profiles.md").read_text()
    catalogue = solver.json("profiles")
    for each in catalogue["profiles"]:
        assert f"| `{each['name']}` | {each['evidence']} |" in page
    for each in catalogue["recipes"]:
        assert f"| {each['name']} {each['version']} | {each['evidence']} |" in page


@pytest.mark.full
@pytest.mark.parametrize(
    ("profile", "target", "imports"),
    [
        ("megablocks", AMPERE, "megablocks_ops, grouped_gemm_backend"),
        ("megatron", AMPERE, "transformer_engine.pytorch, megatron.core"),
        ("megatron", OLD_AMPERE, "megatron.core.models.gpt"),
    ],
)
def test_a_profile_builds_links_and_imports(real_project, profile, target, imports):
    project = real_project(profile)
    project.envctl("create", "--profile", profile, *target)
    project.envctl("check")
    project.python(f"import torch, {imports}")


@pytest.mark.full
@pytest.mark.parametrize(
    ("wanted", "imports"),
    [
        (["torch==2.1.2", "megablocks==0.5.1"], "megablocks.layers.dmoe"),
        # Triton 3.2 wants a driver as soon as stk is imported.
        (["megablocks==0.9.0"], "megablocks_ops, grouped_gemm"),
        (["torch==2.16.0", "grouped-gemm", "deepspeed"], "grouped_gemm, deepspeed"),
    ],
)
def test_the_other_recipes_from_pypi_build_and_import(real_project, wanted, imports):
    project = real_project("recipes")
    project.envctl("create", "--gpu", "sm_89", *wanted)
    project.python(f"import torch, {imports}")


@pytest.mark.full
def test_deepspeeds_cpu_adam_agrees_with_torch(real_project):
    project = real_project("deepspeed")
    project.envctl("create", "--profile", "deepspeed", *AMPERE)
    project.envctl("check")
    assert project.json("selftest", "deepspeed-cpu-adam")["tests"][0]["status"] == "passed"
