"""`manifest add` reads ABI facts from binaries, and the solver acts on them."""

import subprocess

from kit import make_wheel

CHECK = "#include <string>\nnamespace c10 { void check(const std::string&)%s }\n"


def library(folder, soname, code, *flags):
    path = folder / soname
    command = [
        "g++",
        "-shared",
        "-fPIC",
        "-xc++",
        "-",
        "-xnone",
        "-o",
        path,
        f"-Wl,-soname,{soname}",
    ]
    subprocess.run([*command, *flags], input=code, text=True, check=True)
    return path


def curate(site, *wheels):
    for name, version, file in wheels:
        make_wheel(site.root / "wheels", name, version, {f"{name}/{file.name}": file.read_bytes()})
    project = site.project()
    project.envctl("manifest", "add", "--manifest", site.manifest, site.root / "wheels")
    return project


def test_an_extension_of_the_other_string_abi_is_refused(site, tmp_path):
    c10 = library(tmp_path, "libc10.so", CHECK % "{}", "-D_GLIBCXX_USE_CXX11_ABI=0")
    code = CHECK % ";" + 'void f() { c10::check(""); }'
    amp = library(tmp_path, "amp.so", code, "-D_GLIBCXX_USE_CXX11_ABI=1", "-Wl,--no-as-needed", c10)
    project = curate(site, ("core", "1", c10), ("amp", "1", amp))
    refusal = project.envctl(*site.create_arguments("core", "amp", "--dry-run"), status=1).stderr
    assert "amp 1 needs cxx-abi==1" in refusal
    assert "core 1 gives cxx-abi 0" in refusal


def test_a_caller_needs_the_nccl_that_has_its_symbols(site, tmp_path):
    nccl = library(tmp_path, "libnccl.so.2", 'extern "C" void ncclCommSplit() {}')
    code = 'extern "C" { void ncclCommRegister(); void f() { ncclCommRegister(); } }'
    caller = library(tmp_path, "caller.so", code, "-Wl,--no-as-needed", nccl)
    project = curate(site, ("comm", "1", nccl), ("caller", "1", caller))
    refusal = project.envctl(*site.create_arguments("comm", "caller", "--dry-run"), status=1).stderr
    assert "it calls `ncclCommRegister`" in refusal
    assert "comm 1 gives nccl-api 2.18" in refusal
