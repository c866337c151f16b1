"""Tiny venvs with compiled libraries, for the tests of `envctl check`."""

import json
import subprocess
import sysconfig
import venv

from kit import Project

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


def rpath(folders):
    return f"-Wl,--disable-new-dtags,-rpath,{folders}"


def runpath(folders):
    return f"-Wl,--enable-new-dtags,-rpath,{folders}"


def gives(*names):
    return "".join(f'extern "C" void {name}() {{}}\n' for name in names)


def uses(*names):
    return "".join(f'extern "C" void {n}(); void uses_{n}() {{ {n}(); }}\n' for n in names)


def fatbin(*targets):
    """Source for a fatbin with entries such as `sm_90a` and `compute_80:8.4`."""
    rows = [f".quad 0x00100001ba55ed50, {64 * len(targets)}"]
    for target in targets:
        name, _, ptx = target.partition(":")
        major, minor = map(int, (ptx or "0.0").split("."))
        flags = {"a": 0x100000, "f": 0x200000}.get(name[-1], 0)
        sm = name.split("_")[1].rstrip("af")
        rows.append(f".long {1 if ptx else 2}, 64, 0, 0, 0, 0, {major << 16 | minor}, {sm}")
        rows.append(f".quad 0, {flags}, 0, 0")
    return 'asm(R"(.pushsection .nv_fatbin, "a"\n' + "\n".join(rows) + '\n.popsection)");'


def compile_library(path, code, *flags, versions=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["c++", "-shared", "-fPIC", "-xc++", "-", "-xnone", f"-Wl,-soname,{path.name}"]
    if versions:
        script = path.with_suffix(".map")
        script.write_text(versions)
        command.append(f"-Wl,--version-script={script}")
    subprocess.run([*command, "-o", path, *flags], input=code, text=True, check=True)
    return path


class Venv(Project):
    def __init__(self, root, **options):
        super().__init__(root)
        self.variables = {"PATH": "/usr/bin:/bin", "HOME": str(root)}
        venv.create(root / "venv", symlinks=True, **options)
        self.interpreter = root / "venv/bin/python"
        self.site = next((root / "venv/lib").glob("python*/site-packages"))
        self.host = root / "host"

    def library(self, name, code="", *flags, **options):
        return compile_library(self.site / name, code, *flags, **options)

    def module(self, name, code="", *flags):
        return self.library(name + SUFFIX, code, *flags)

    def write(self, name, text=""):
        (self.site / name).parent.mkdir(parents=True, exist_ok=True)
        (self.site / name).write_text(text)
        return self.site / name

    def record(self, name, version, *files, requires=(), site=None):
        info = (site or self.site) / f"{name.replace('-', '_')}-{version}.dist-info"
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
        self.write(info / "METADATA", "\n".join(lines))
        self.write(info / "RECORD", "".join(f"{f.relative_to(info.parent)},,\n" for f in files))

    def torch(self, library, version="2.2.0", **options):
        core = self.module("torch/_C", "", "-Wl,--no-as-needed", library, rpath(library.parent))
        self.record("torch", version, core, library, **options)
        return core

    def package(self, name, version, *files, source="", requires=()):
        init = self.write(f"{name}/__init__.py", source)
        self.record(name, version, init, *files, requires=requires)

    def needing(self, name, *sonames):
        """A library that needs others, which are only in `self.host`."""
        others = [self.library(self.host / soname) for soname in sonames]
        return self.library(name, "", "-Wl,--no-as-needed", *others)

    def loads(self, *libraries, **variables):
        code = "import ctypes, sys; [ctypes.CDLL(each) for each in sys.argv[1:]]"
        outcome = self.execute(self.interpreter, "-c", code, *libraries, status=None, **variables)
        return outcome.returncode == 0

    def findings(self, *arguments, **variables):
        command = ["check", "--python", self.interpreter, "--json", *arguments]
        outcome = self.envctl(*command, status=None, **variables)
        findings = json.loads(outcome.stdout)["findings"]
        assert outcome.returncode == any(each["severity"] == "error" for each in findings)
        # Whichever Python runs the tests may lack the library of an optional module, such as Tk.
        return [f for f in findings if f["severity"] == "error" or "lib-dynload" not in f["object"]]


def expect(findings, kind, *words, severity="error"):
    assert [(each["severity"], each["kind"]) for each in findings] == [(severity, kind)], findings
    text = findings[0]["message"] + findings[0]["fix"]
    assert [word for word in map(str, words) if word not in text] == [], text
