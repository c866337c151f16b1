"""`envctl check` on what packages choose and open at run time."""

import shutil

import pytest
from check_kit import SUFFIX, Venv, compile_library, expect, fatbin, gives, runpath, uses


@pytest.fixture
def env(tmp_path):
    return Venv(tmp_path.resolve())


def add_torch(env, cuda="12.4"):
    c10 = env.library("torch/lib/libc10.so", "namespace at { void add(int) {} }")
    env.torch(c10, "2.6.0")
    env.write("torch/version.py", f"cuda: Optional[str] = {cuda!r}\n")
    return c10


def test_one_build_that_links_serves_its_family(env):
    builds = [env.needing(f"codec/codec{n}{SUFFIX}", f"libavutil.so.{n}0") for n in (1, 2)]
    env.package("codec", "1", *builds)
    [finding] = findings = env.findings()
    expect(findings, "missing-library", "FFmpeg", "none of them", "conda-forge", severity="warning")
    assert (finding["urgent"], finding["missing"]) == (True, "libavutil.so.20")
    (env.host / "libavutil.so.20").unlink()
    assert env.findings(LD_LIBRARY_PATH=env.host) == []


def test_a_build_that_is_always_imported_must_link(env):
    builds = [env.needing(f"x/ops{n}{SUFFIX}", f"libpart.so.{n}") for n in (1, 2)]
    env.package("x", "1", *builds, source="from . import ops1, ops2")
    (env.host / "libpart.so.2").unlink()
    expect(env.findings(LD_LIBRARY_PATH=env.host), "missing-library", "libpart.so.2")


def test_numbers_in_names_alone_make_no_family(env):
    env.package("x", "1", env.module("x/sha1"), env.module("x/sha256", uses("absent_call")))
    expect(env.findings(), "undefined-symbol", "absent_call")


def test_a_tagged_module_is_served_by_a_library_from_a_wheel(env):
    builds = [env.needing(f"par/Par.{tag}{SUFFIX}", f"libpar{tag}.so.1") for tag in ("a", "b")]
    env.package("par", "1", *builds, source="ctypes.CDLL(prefix / 'lib/libpara.so.1')")
    expect(env.findings(), "missing-library", "none of them", severity="warning")
    shutil.copy(env.host / "libpara.so.1", env.site.parents[1])
    assert env.findings() == []


def test_the_build_for_the_installed_torch_is_the_one_that_is_judged(env):
    c10 = add_torch(env)

    def build(version, parameter):
        code = f"namespace at {{ void add({parameter}); }} void f() {{ at::add(1); }}"
        return env.library(f"graph/libbolt_pytorch_{version}.so", code, "-Wl,--no-as-needed", c10)

    older = [build("2.4.0", "long"), build("2.5.1", "int")]
    env.package("graph", "1", *older)
    expect(env.findings(), "missing-variant", "torch 2.6.0", "2.4.0, 2.5.1", severity="warning")
    env.package("graph", "1", *older, build("2.6.0", "int"))
    assert env.findings() == []
    build("2.6.0", "long")
    expect(env.findings(), "undefined-symbol", "libbolt_pytorch_2.6.0.so")


def test_the_build_for_this_cuda_is_chosen_and_other_accelerators_are_not_shown(env):
    add_torch(env)
    builds = [
        env.library("quant/libquant_cpu.so"),
        env.needing("quant/libquant_cuda118.so", "libcudart.so.11.0"),
        env.library("quant/libquant_cuda121.so", fatbin("sm_80")),
        env.needing("quant/libquant_xpu.so", "libsvml.so"),
    ]
    env.package("quant", "1", *builds, source="ctypes.CDLL(f'libquant_{backend}.so')")
    assert env.findings("--gpu", "A100") == []
    expect(env.findings("--gpu", "H100"), "gpu-arch", "libquant_cuda121", severity="warning")
    add_torch(env, cuda="13.0")
    expect(env.findings(), "missing-variant", "no build for CUDA 13.0", severity="warning")
    add_torch(env, cuda=None)
    assert env.findings() == []


def test_a_package_may_insist_on_its_exact_cuda_unless_a_variable_names_another(env):
    add_torch(env)
    builds = [env.library(f"bitsandbytes/libbitsandbytes_cuda{n}.so") for n in (118, 121)]
    env.package("bitsandbytes", "0.41.0", *builds)
    expect(env.findings(), "missing-variant", "CUDA 12.4", severity="warning")
    assert env.findings(BNB_CUDA_VERSION=121) == []


def test_a_module_for_another_accelerator_matters_only_if_it_is_always_imported(env):
    module = env.needing(f"x/amd{SUFFIX}", "libamdhip64.so.99")
    env.package("x", "1", module)
    assert env.findings() == []
    env.package("x", "1", module, source="from .amd import run")
    expect(env.findings(), "missing-library", "libamdhip64")


def test_a_provider_for_another_cuda_is_named_even_if_the_host_has_that_cuda(env):
    env.record("nvidia-cublas-cu12", "12.4", env.library("nvidia/lib/libcublas.so.12"))
    cuda = env.needing("rt/libprovider_gpu.so", "libcublas.so.7")
    env.package(
        "rt", "1", cuda, env.needing("rt/libprovider_trt.so", "libcublas.so.7", "libtrt.so")
    )
    findings = env.findings()
    expect(findings, "missing-library", "libprovider_gpu", "libcublas.so.12", severity="warning")
    assert (findings[0]["urgent"], findings[0]["culprit"]) == (True, "nvidia-cublas-cu12")
    findings = env.findings(LD_LIBRARY_PATH=env.host)
    expect(findings, "shadowed-library", "only the host has", severity="warning")


def test_a_renamed_cudnn_still_needs_its_parts(env):
    front = env.library("asr.libs/libcudnn-463fd6d5.so.8.9.7")
    module = env.module("asr/ext", "", "-Wl,--no-as-needed", front, runpath(front.parent))
    env.package("asr", "1", module, front)
    words = ["libcudnn_ops_infer.so.8", "pip install 'nvidia-cudnn-cu12==8.*'"]
    expect(env.findings(), "missing-library", *words, severity="warning")
    env.record("nvidia-cudnn-cu12", "9.1", env.library("nvidia/cudnn/libcudnn.so.9"))
    [finding] = env.findings()
    assert finding["fix"] == "install a build of `asr` that uses `libcudnn.so.9`"


def test_gpu_libraries_that_are_opened_by_name_are_needed_for_a_gpu(env):
    env.record("cupy-cuda11x", "13.0")
    words = ["libnvrtc.so.11.2", "pip install nvidia-cuda-nvrtc-cu11"]
    expect(env.findings("--gpu", "A100"), "missing-library", *words, severity="warning")
    env.library("nvidia/libnvrtc.so.11.2")
    assert env.findings("--gpu", "A100") == []


def test_a_part_of_a_package_may_lack_its_library_unless_the_package_imports_it(env):
    files = [env.module("x/core"), env.needing(f"x/gui/view{SUFFIX}", "libabsent.so.1")]
    files.append(env.write("x/gui/__init__.py", "from . import view"))
    env.package("x", "1", *files)
    expect(env.findings(), "missing-library", "on demand", severity="warning")
    env.package(
        "x", "1", *files, source="try:\n  import x.gui\nexcept ImportError:\n  raise Help()"
    )
    expect(env.findings(), "missing-library", "libabsent.so.1")


def test_a_build_without_the_missing_library_is_suggested(env):
    env.record("opencv-python", "4.10", env.needing("cv2/cv2.abi3.so", "libGL.so.99"))
    expect(env.findings(), "missing-library", "--no-deps opencv-python-headless")


def test_triton_needs_a_compiler(env):
    env.record("triton", "3.2.0")

    def compiler_findings(**variables):
        return [each for each in env.findings(**variables) if "C compiler" in each["message"]]

    expect(compiler_findings(PATH=env.host), "missing-tool", "conda-forge gcc", severity="warning")
    gcc = env.write(env.host / "gcc", "#!/bin/sh")
    assert compiler_findings(PATH=env.host) == []
    assert compiler_findings(PATH="/absent", CC=f"{gcc} -O2") == []
    expect(compiler_findings(PATH=env.host, CC="icx"), "missing-tool", "icx", severity="warning")


def test_urgent_warnings_come_first_and_are_never_hidden(env):
    for name in "abcde":
        env.record(f"lost{name}", "1", env.site / f"{name}/README")
        env.record(f"old{name}", "1")
        env.record(f"user{name}", "1", requires=[f"old{name}>=2"])
    lines = env.envctl("check", "--python", env.interpreter).stdout.splitlines()
    kinds = [line.partition(":")[0] for line in lines if line.startswith("warning")]
    assert kinds[:5] == ["warning[unmet-requirement]"] * 5
    assert len(kinds) == 8
    assert "more warnings" in lines[-1]


def test_create_does_not_refuse_for_a_library_of_a_sites_module(site):
    ffmpeg = compile_library(site.root / "host/libavutil.so.1", gives("av_call"))
    module = compile_library(site.root / "video.so", uses("av_call"), ffmpeg)
    site.add_wheel("video", "1", files={f"decode{SUFFIX}": module.read_bytes()})
    findings = site.create("video").json("check")["findings"]
    expect(findings[:1], "missing-library", "envctl add conda::ffmpeg", severity="warning")
