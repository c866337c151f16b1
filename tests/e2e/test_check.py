"""`envctl check` on tiny venvs. Wherever the fault shows on this node, the real loader agrees."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from check_kit import SUFFIX, Venv, compile_library, expect, fatbin, gives, rpath, runpath, uses

NCCL = "nvidia/nccl/lib/libnccl.so.2"


@pytest.fixture
def env(tmp_path):
    return Venv(tmp_path.resolve())


def torch_with_nccl(env, version="2.19.3"):
    nccl = env.library(NCCL, gives("ncclCommRegister", "ncclCommSplit"))
    env.record("nvidia-nccl-cu12", version, nccl)
    code = uses("ncclCommSplit", "ncclCommRegister")
    cuda = env.library("torch/lib/libtorch_cuda.so", code, nccl, rpath(nccl.parent))
    return env.torch(cuda, requires=["nvidia-nccl-cu12==2.19.3"])


def test_an_old_library_is_named_with_the_release_that_would_do(env):
    core = torch_with_nccl(env, "2.17.1")
    expect(env.findings(), "unmet-requirement", "==2.19.3", "2.17.1", severity="warning")
    env.library(NCCL)
    assert not env.loads(core)
    words = ["ncclCommRegister", "NCCL 2.19", "nvidia-nccl-cu12 2.17.1", "==2.19.3", "RPATH"]
    expect(env.findings(), "undefined-symbol", *words)


def test_a_preload_beats_an_rpath_and_the_library_path_does_not(env):
    core = torch_with_nccl(env)
    old = env.library(env.host / "libnccl.so.2")
    assert env.loads(core, LD_LIBRARY_PATH=env.host)
    assert env.findings(LD_LIBRARY_PATH=env.host) == []
    assert not env.loads(core, LD_PRELOAD=old)
    expect(env.findings(LD_PRELOAD=old), "shadowed-library", "LD_PRELOAD", old, NCCL)
    env.library(old, gives("ncclCommRegister", "ncclCommSplit"))
    expect(env.findings(LD_PRELOAD=old), "shadowed-library", "from the host", severity="warning")


def test_the_library_path_beats_a_runpath_unless_its_file_is_of_another_class(env):
    own = env.library("libs/libz9.so.1", gives("new_call"))
    module = env.module("m", uses("new_call"), own, runpath("$ORIGIN/libs"))
    old = env.library(env.host / "libz9.so.1")
    assert not env.loads(module, LD_LIBRARY_PATH=env.host)
    expect(env.findings(LD_LIBRARY_PATH=env.host), "shadowed-library", "LD_LIBRARY_PATH", old)
    old.write_bytes(b"\x7fELF\1" + old.read_bytes()[5:])
    assert env.loads(module, LD_LIBRARY_PATH=env.host)
    assert env.findings(LD_LIBRARY_PATH=env.host) == []


def test_an_rpath_is_inherited_and_a_runpath_is_not(env):
    inner = env.library("libs/libinner.so", gives("inner"))
    outer = env.library("libs/libouter.so", gives("outer") + uses("inner"), inner)
    module = env.module("m", uses("outer"), outer, rpath("$ORIGIN/libs"))
    assert env.loads(module)
    assert env.findings() == []
    env.module("m", uses("outer"), outer, runpath("$ORIGIN/libs"))
    assert not env.loads(module)
    expect(env.findings(), "missing-library", "libinner.so", "not on its search path")


def test_the_other_string_abi_is_one_finding_for_the_package(env):
    source = "#include <string>\nnamespace c10 { void fail(std::string)@ std::string name()@ }\n"
    old_abi = "-D_GLIBCXX_USE_CXX11_ABI=0"
    c10 = env.library("torch/lib/libc10.so", source.replace("@", "{ throw 0; }"), old_abi)
    core = env.torch(c10)
    code = source.replace("@", ";") + "void f() { c10::fail(c10::name()); }"
    modules = [env.module(name, code, "-Wl,--no-as-needed", c10) for name in ("amp_C", "other")]
    env.record("apex", "0.1", *modules)
    assert not env.loads(core, modules[0])
    expect(env.findings(), "cxx-abi", "c10::", "apex 0.1", "torch 2.2.0", "ABI=1", "other")


def test_another_signature_means_another_release(env):
    c10 = env.library("torch/lib/libc10.so", "namespace at { void add(int) {} }")
    core = env.torch(c10)
    code = "namespace at { void add(long); } void f() { at::add(1); }"
    ops = env.library("vision/_ops.so", code, "-Wl,--no-as-needed", c10)
    env.record("vision", "0.22", ops, requires=["torch==2.7.0"])
    assert not env.loads(core, ops)
    expect(env.findings(), "undefined-symbol", "at::add(long)", "at::add(int)", "torch==2.7.0")
    [finding] = env.findings()
    names = [finding[key] for key in ("package", "distribution", "culprit", "missing")]
    assert names == ["vision 0.22", "vision", "torch", None]


def test_an_underlinked_module_is_healthy_only_if_its_library_is_loaded_globally(env):
    curand = env.library("nvidia/curand/lib/libcurand.so.10", gives("curandCreateGenerator"))
    module = env.module("adam/cpu_adam", uses("curandCreateGenerator"))
    assert not env.loads(module)
    expect(env.findings(), "underlinked", "curandCreateGenerator", "-lcurand")

    loader = env.write("adam/__init__.py", "ctypes.CDLL(find('curand'), ctypes.RTLD_GLOBAL)")
    env.record("adam", "1", module, loader)
    assert env.findings() == []
    env.write(loader)
    flags = ["-Wl,--no-as-needed", curand, rpath(curand.parent)]
    env.library("torch/lib/libtorch_global_deps.so", "", *flags)
    assert env.findings() == []


def test_a_library_may_be_loaded_through_a_helper_in_another_file(env):
    decoder = env.library("audio/lib/libdecoder.so", gives("decode"))
    module = env.module("audio/lib/binding", uses("decode"), decoder)
    helper = env.write("audio/utils.py", "def load(name): ctypes.CDLL(path_of(name))")
    user = env.write("audio/__init__.py", "import audio.lib.binding")
    env.record("audio", "1", decoder, module, helper, user)
    expect(env.findings(), "missing-library", "libdecoder.so")
    env.write(user, "load('libdecoder')\nimport audio.lib.binding")
    assert env.findings() == []


def test_compiled_code_may_open_a_library_globally(env):
    env.torch(env.library("torch/lib/libtorch_cpu.so", gives("aoti_call")))
    env.module("bridge", uses("aoti_call"))
    expect(env.findings(), "underlinked", "aoti_call")
    env.module("bridge", uses("aoti_call") + 'const char* doc = "reopens torch with RTLD_GLOBAL";')
    assert env.findings() == []


def test_the_first_copy_of_a_soname_serves_the_process(env):
    old = env.library("a.libs/librt9.so", gives("one"), versions="V1 { global: one; };")
    script = "V1 { global: one; }; V2 { global: two; } V1;"
    new = env.library("b.libs/librt9.so", gives("one", "two"), versions=script)
    first = env.module("a", uses("one"), old, runpath(old.parent))
    second = env.module("b", uses("two"), new, runpath(new.parent))
    assert env.loads(second, first)
    assert not env.loads(first, second)
    expect(env.findings(), "shadowed-library", "two@V2", "loads it first", severity="warning")
    env.torch(old)
    expect(env.findings(), "shadowed-library", "two@V2", "torch/_C")
    new.unlink()
    expect(env.findings(), "symbol-version", "V2", "librt9.so")


def test_weak_symbols_and_the_interpreters_own_need_no_library(env):
    weak = 'extern "C" [[gnu::weak]] void maybe(); void f() { if (maybe) maybe(); }'
    assert env.loads(env.module("m", weak + uses("PyErr_Clear")))
    assert env.findings() == []
    assert not env.loads(env.module("m", uses("PyNo_SuchCall")))
    expect(env.findings(), "undefined-symbol", "PyNo_SuchCall", "another Python")


def test_a_deleted_library_is_one_finding(env):
    torch_with_nccl(env)
    (env.site / "torch/lib/libtorch_cuda.so").unlink()
    expect(env.findings(), "missing-file", "libtorch_cuda.so", "torch==2.2.0")


def test_lost_data_is_a_warning_and_lost_bytecode_is_nothing(env):
    env.record("x", "1", env.site / "x/__pycache__/a.cpython-311.pyc")
    assert env.findings() == []
    env.record("x", "1", env.site / "x/README")
    expect(env.findings(), "missing-file", "README", severity="warning")


@pytest.mark.parametrize("size", [0, 3, 40, 200, 5000])
def test_a_cut_off_file_is_bad_elf(env, size):
    torch_with_nccl(env)
    os.truncate(env.site / NCCL, size)
    expect(env.findings(), "bad-elf", NCCL, "nvidia-nccl-cu12")


def test_odd_files_neither_hang_nor_mislead(env):
    env.write("x/liblinker.so", "INPUT(liblinker.so.1)")
    env.write("x/old.cpython-27-x86_64-linux-gnu.so", "for another Python")
    env.library("x/libplugin.so", uses("from_its_host_program"))
    (env.site / "x/loop").symlink_to(env.site)
    (env.site / "x/libloop.so").symlink_to("libloop.so")
    assert env.findings() == []
    os.mkfifo(env.site / f"pipe{SUFFIX}")
    expect(env.findings(), "bad-elf", "not a regular file")


@pytest.mark.parametrize(
    ("targets", "gpu", "verdict"),
    [
        (["sm_80"], "sm_89", None),
        (["sm_86"], "sm_80", ("error", "gpu-arch")),
        (["sm_80"], "sm_80,sm_90", ("error", "gpu-arch")),
        (["sm_100f"], "sm_103", None),
        (["sm_100a"], "sm_103", ("error", "gpu-arch")),
        (["compute_90a:8.0"], "sm_100", ("error", "gpu-arch")),
        (["sm_80", "compute_80:8.1"], "sm_90", ("warning", "gpu-arch")),
        (["sm_80", "compute_80:8.4"], "sm_90", ("error", "driver")),
    ],
)
def test_gpu_code_is_judged_against_each_gpu_and_the_driver(env, targets, gpu, verdict):
    env.module("kernels", fatbin(*targets))
    findings = env.findings("--gpu", gpu, "--driver", "535.104.05")
    assert [(each["severity"], each["kind"]) for each in findings] == ([verdict] if verdict else [])


def test_separate_kernels_for_each_generation_are_healthy(env):
    both = env.module("attn/core", fatbin("sm_80") + fatbin("sm_90a"))
    env.record("attn", "1", both, env.module("attn/hopper", fatbin("sm_90a")))
    assert env.findings("--gpu", "A100,H100") == []


def test_kernels_for_newer_gpus_alone_are_healthy_beside_others(env):
    newer = [
        env.module("serve/mla", fatbin("sm_90a", "sm_100a")),
        env.module("serve/moe", fatbin("sm_90")),
    ]
    env.record("serve", "1", *newer)
    expect(env.findings("--gpu", "A100"), "gpu-arch", "sm_80")
    env.record("serve", "1", *newer, env.module("serve/core", fatbin("sm_80")))
    assert env.findings("--gpu", "A100") == []


def test_the_cuda_runtime_needs_its_driver_and_no_stub(env):
    env.torch(env.library("torch/lib/libcudart.so.12"))
    assert env.findings("--driver", "525.60.13") == []
    expect(env.findings("--driver", "510.47.03"), "driver", "CUDA 12", "525.60.13")
    stub = env.library(env.host / "libcuda.so.1", 'extern "C" int cuInit() { return 34; }')
    expect(env.findings(LD_LIBRARY_PATH=env.host), "driver", "stub", stub)


def test_a_driver_that_this_node_lacks_is_a_warning(env):
    driver = env.library(env.host / "libnvidia-absent.so.1", gives("nvCall"))
    env.module("m", uses("nvCall"), driver)
    expect(env.findings(), "driver", driver.name, severity="warning")


def test_half_of_cudnn_from_the_host_is_an_error(env):
    parts = [
        "graph",
        "ops",
        "cnn",
        "adv",
        "engines_precompiled",
        "engines_runtime_compiled",
        "heuristic",
    ]
    front = env.library("cudnn/libcudnn.so.9", "", runpath("$ORIGIN"))
    part = env.library("cudnn/libcudnn_graph.so.9")
    for name in parts[1:]:
        shutil.copy(part, part.with_name(f"libcudnn_{name}.so.9"))
    env.torch(front)
    assert env.findings() == []
    other = env.library(env.host / part.name, "char release[9999] = {1};")
    expect(env.findings(LD_LIBRARY_PATH=env.host), "shadowed-library", other, "another release")


def test_a_library_that_cannot_load_matters_only_if_its_package_opens_it(env):
    absent = env.library(env.host / "libabsent.so.1", gives("f"))
    shim = env.library("x/libshim.so", uses("f"), absent)
    env.record("x", "1", shim, env.write("x/__init__.py"))
    assert env.findings() == []
    env.write("x/__init__.py", "ctypes.CDLL(here / 'libshim.so')")
    expect(env.findings(), "missing-library", absent.name, severity="warning")


def test_a_feature_that_is_imported_on_demand_may_lack_its_library(env):
    absent = env.library(env.host / "libabsent.so.1", gives("f"))
    source = env.write("x/__init__.py", "from . import core, extra\n")
    env.record("x", "1", source, env.module("x/core"), env.module("x/extra", uses("f"), absent))
    expect(env.findings(), "missing-library", absent.name)
    env.write(source, "from . import core\ndef extras():\n    from . import extra\n")
    expect(env.findings(), "missing-library", "on demand", severity="warning")
    env.library("x/libabsent.so.2")
    expect(env.findings(), "missing-library", "libabsent.so.2")


def test_a_broken_network_plugin_is_a_warning(env):
    torch_with_nccl(env)
    fabric = env.library(env.folder / "unlisted/libsitefabric.so.1", gives("fi_getinfo"))
    env.library(env.host / "libnccl-net-ofi.so", uses("fi_getinfo"), fabric)
    findings = env.findings(LD_LIBRARY_PATH=env.host, NCCL_NET_PLUGIN="ofi")
    expect(findings, "missing-library", fabric.name, "sockets", severity="warning")


def test_glibc_is_judged_against_the_target(env):
    env.module("m", "#include <sys/random.h>\nlong f() { return getrandom(0, 0, 0); }")
    env.module("stack", "", "-Wl,-z,execstack")
    expect(env.findings("--glibc", "2.17"), "glibc", "getrandom", "2.25")
    assert env.findings("--glibc", "2.28") == []
    expect(env.findings("--glibc", "2.41"), "exec-stack", "stack.")
    assert env.findings("--glibc", "2.41", GLIBC_TUNABLES="glibc.rtld.execstack=2") == []


def test_a_hidden_package_is_an_error_unless_a_checkout_hides_it(env):
    env.record("numpy", "1.26.4", env.write("numpy/__init__.py"))
    other = env.folder / "other/site-packages"
    env.record("numpy", "2.0.0", env.write(other / "numpy/__init__.py"), site=other)
    expect(env.findings(PYTHONPATH=other), "shadowed-package", "numpy 2.0.0", "numpy 1.26.4")
    checkout = env.write(env.folder / "src/numpy/__init__.py").parents[1]
    expect(env.findings(PYTHONPATH=checkout), "shadowed-package", checkout, severity="warning")


def test_the_user_site_hides_what_the_installation_has(env):
    # A copy of the interpreter, with a library of links, is an installation that tests may fill.
    home = env.folder / "conda"
    library = home / env.site.parent.relative_to(env.folder / "venv")
    for folder in (home / "bin", home / "conda-meta", library / "site-packages"):
        folder.mkdir(parents=True)
    for entry in Path(os.__file__).parent.iterdir():
        if entry.name != "site-packages":
            (library / entry.name).symlink_to(entry)
    env.interpreter = Path(shutil.copy(sys.executable, home / "bin"))
    code = "import site; print(site.getsitepackages()[0], site.getusersitepackages())"
    own, user = map(Path, env.execute(env.interpreter, "-c", code).stdout.split())
    for site, version in ((own, "1.26.4"), (user, "2.0.0")):
        env.record("numpy", version, env.write(site / "numpy/__init__.py"), site=site)
    expect(env.findings(), "shadowed-package", "numpy 2.0.0", "PYTHONNOUSERSITE")
    assert env.findings(PYTHONNOUSERSITE=1) == []


def test_a_jit_cache_is_checked_too(env):
    env.library("nvidia/libcurand.so.10", gives("curandCreateGenerator"))
    build = env.folder / ".cache/torch_extensions/py{}{}_cu121/cpu_adam".format(*sys.version_info)
    module = env.library(build / "cpu_adam.so", uses("curandCreateGenerator"))
    expect(env.findings(), "underlinked", module, severity="warning")
    module.rename(build / "lock")
    expect(env.findings(), "missing-file", build / "lock", "stale", severity="warning")


def test_what_people_read(env):
    torch_with_nccl(env, "2.17.1")
    healthy = env.envctl("check", "--python", env.interpreter)
    assert healthy.stderr.startswith("No errors")
    env.library(NCCL)
    assert env.envctl("check", "--python", env.interpreter, status=1).stdout.splitlines()[:3] == [
        "error[undefined-symbol]: `torch/lib/libtorch_cuda.so` (torch 2.2.0) needs "
        "`ncclCommRegister` and 1 more symbol, which came with NCCL 2.19",
        f"  `{NCCL}` (nvidia-nccl-cu12 2.17.1) is older, and is loaded because the RPATH of "
        "`libtorch_cuda.so` leads there",
        "  fix: install NCCL 2.19 or newer (torch 2.2.0 asks for `nvidia-nccl-cu12==2.19.3`)",
    ]


def test_bad_arguments_are_refused(env):
    assert "no program" in env.envctl("check", "--python", "absent", status=1).stderr
    assert "does not run as" in env.envctl("check", "--python", "/bin/false", status=1).stderr
    env.envctl("check", "--python", env.interpreter, "--prefix", ".", status=2)


def add_native_wheel(site, version, code, *flags):
    module = compile_library(site.root / "native.so", code, *flags)
    site.add_wheel(
        "native",
        version,
        files={f"native/native{SUFFIX}": module.read_bytes(), "native/__init__.py": ""},
    )


def test_an_error_leaves_the_old_generation_live(site):
    add_native_wheel(site, "1", gives("f"))
    add_native_wheel(site, "2", uses("not_anywhere"))
    project = site.create("native==1")
    before = project.generation()
    project.envctl("check")
    refused = project.envctl(*site.create_arguments("native==2"), status=1)
    assert "not_anywhere" in refused.stderr
    assert project.generation() == before


def test_a_generation_is_checked_afresh_however_it_is_named(site):
    add_native_wheel(site, "1", fatbin("sm_80"))
    project = site.create("native")
    for name in (["--prefix", project.prefix], ["--python", project.prefix / "bin/python"]):
        findings = project.json("check", *name, "--gpu", "H100", status=1)["findings"]
        expect(findings[:1], "gpu-arch", "native 1", "sm_90")
    next(project.generation().rglob(f"native{SUFFIX}")).unlink()
    expect(project.json("check", status=1)["findings"][:1], "missing-file", "verify --repair")


@pytest.mark.real
def test_the_cpu_profile_is_healthy(cpu):
    assert cpu.json("check") == {"findings": []}


@pytest.mark.full
def test_the_cuda_profile_is_healthy(real_project):
    project = real_project("check-cuda")
    project.envctl("create", "--profile", "cuda", "--gpu", "sm_89", "--driver", "535.104.05")
    assert project.json("check") == {"findings": []}
    findings = project.json("check", "--driver", "470.57.02", status=1)["findings"]
    expect(findings, "driver", "CUDA 12")


@pytest.mark.full
def test_the_newest_torch_lacks_at_most_the_driver(real_project):
    project = real_project("check-newest")
    project.envctl("create", "--profile", "cuda", "--gpu", "sm_90,sm_120", "--driver", "580.65.06")
    assert {each["kind"] for each in project.json("check")["findings"]} <= {"driver"}


def pip_venv(root, *packages):
    env = Venv(root.resolve(), with_pip=True)
    pip_install(env, *packages)
    return env


def pip_install(env, *arguments):
    subprocess.run([env.interpreter, "-m", "pip", "install", "--quiet", *arguments], check=True)


def import_error(env, module, **variables):
    return env.execute(env.interpreter, "-c", f"import {module}", status=1, **variables).stderr


@pytest.mark.full
def test_real_torch_with_an_old_nccl(tmp_path):
    env = pip_venv(tmp_path, "torch==2.2.2", "numpy<2")
    assert env.findings("--gpu", "A100") == []
    pip_install(env, "--no-deps", "--target", env.host, "nvidia-nccl-cu12==2.18.1")
    old = env.host / NCCL
    assert "ncclCommRegister" in import_error(env, "torch", LD_PRELOAD=old)
    expect(env.findings(LD_PRELOAD=old), "shadowed-library", "ncclCommRegister", old)
    pip_install(env, "--no-deps", "nvidia-nccl-cu12==2.18.1")
    assert "ncclCommRegister" in import_error(env, "torch")
    expect(env.findings(), "undefined-symbol", "ncclCommRegister", "NCCL 2.19")


@pytest.mark.full
def test_a_real_extension_for_another_torch(tmp_path):
    env = pip_venv(tmp_path, "torch==2.6.0", "scipy", "pyarrow", "pillow")
    assert env.findings("--gpu", "V100,T4,A100,L40S,H100", "--driver", "535.104.05") == []
    pip_install(env, "--no-deps", "torchvision==0.22.0")
    assert "torchvision::nms" in import_error(env, "torchvision")
    expect(env.findings(), "cxx-abi", "torchvision 0.22.0", "torch==2.7.0")


@pytest.mark.full
def test_a_real_conda_environment_is_healthy(env):
    prefix = env.folder / "conda"
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "-c", "conda-forge"]
    subprocess.run([*command, "python=3.12", "pytorch-cpu", "scipy", "pyarrow"], check=True)
    env.interpreter = prefix / "bin/python"
    assert env.findings() == []
