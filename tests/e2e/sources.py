"""Tiny sources and recipes, and a build backend for them that needs nothing installed."""

import hashlib
import io
import subprocess
import tarfile
from pathlib import Path

# It packs NAME/ and compiles each NAME.c with the build's own compiler.
BACKEND = """
import glob, os, shlex, subprocess, sysconfig, zipfile

exec(open("facts.py").read())

def compile_extensions():
    for source in glob.glob("*.c"):
        flags = shlex.split(os.environ.get("FLAGS", ""))
        include = "-I" + sysconfig.get_paths()["include"]
        command = [os.environ["CC"], "-shared", "-fPIC", include, source, "-o", source[:-1] + "so"]
        subprocess.run(command + flags, check=True)

def pack(folder, files):
    stem = NAME.replace("-", "_") + "-" + VERSION
    metadata = f"Metadata-Version: 2.1\\nName: {NAME}\\nVersion: {VERSION}\\n"
    metadata += "".join(f"Requires-Dist: {each}\\n" for each in NEEDS)
    files[stem + ".dist-info/METADATA"] = metadata
    files[stem + ".dist-info/WHEEL"] = "Wheel-Version: 1.0\\nTag: py3-none-any\\n"
    files[stem + ".dist-info/RECORD"] = ""
    with zipfile.ZipFile(f"{folder}/{stem}-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return stem + "-py3-none-any.whl"

def build_wheel(folder, settings=None, metadata=None):
    compile_extensions()
    files = {p: open(p, "rb").read() for p in glob.glob(NAME + "/*.py") + glob.glob("*.so")}
    files[NAME + "/built.py"] = f"SETTINGS = {settings!r}\\nVARIABLES = {dict(os.environ)!r}\\n"
    return pack(folder, files)

def build_editable(folder, settings=None, metadata=None):
    compile_extensions()
    return pack(folder, {NAME + ".pth": os.getcwd()})
"""


def extension(name, value="42", prelude=""):
    """A C module whose `answer()` gives `value`."""
    return f"""#include <Python.h>
{prelude}
static PyObject* answer(PyObject* self, PyObject* none) {{ return PyLong_FromLong({value}); }}
static PyMethodDef methods[] = {{{{"answer", answer, METH_NOARGS}}, {{0}}}};
static PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", 0, -1, methods}};
PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
"""


def project_files(name, version="1.0", needs=(), requires=(), static=True, code=""):
    """A Python project. Unless it is `static`, only its backend knows its version and needs."""
    facts = f'version = "{version}"\ndependencies = {list(needs)}'
    return {
        "pyproject.toml": f"[build-system]\nrequires = {list(requires)}\n"
        'build-backend = "backend"\nbackend-path = ["."]\n'
        f'# Its extensions are its C files.\n[project]\nname = "{name}"\n'
        + (facts if static else 'dynamic = ["version", "dependencies"]'),
        "backend.py": BACKEND,
        "facts.py": f"NAME, VERSION, NEEDS = {name!r}, {version!r}, {list(needs)}\n{code}\n",
        f"{name}/__init__.py": f"VERSION = {version!r}\n",
    }


def within(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def write_tree(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder)


def make_sdist(folder, name, version, files, needs=()):
    info = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {"PKG-INFO": info + "".join(f"Requires-Dist: {each}\n" for each in needs), **files}
    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{name}-{version}.tar.gz")
    with tarfile.open(path, "w:gz") as archive:
        for member, text in within(f"{name}-{version}", files).items():
            header = tarfile.TarInfo(member)
            header.size = len(text.encode())
            archive.addfile(header, io.BytesIO(text.encode()))
    return path


def git(folder, *arguments):
    settings = ["user.name=test", "user.email=test@example.org", "protocol.file.allow=always"]
    command = ["git", *(word for each in settings for word in ("-c", each)), *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder, files, tag=None):
    """Makes the repository if need be, and returns the new commit."""
    git(write_tree(folder, files), "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "change")
    if tag:
        git(folder, "tag", "-f", tag)
    return git(folder, "rev-parse", "HEAD").strip()


def add_recipe(site, name, origin, recipe="", depends=(), facts=""):
    """`origin` is the source's files, which become an sdist in the mirror, or a git address."""
    if isinstance(origin, dict):
        sdist = make_sdist(site.mirror / "pypi", name, "1.0", origin)
        digest = hashlib.sha256(sdist.read_bytes()).hexdigest()
        place = f'source = "pypi"\nfile = "{sdist.name}"\nsha256 = "{digest}"'
    else:
        place = f'source = "git"\nlocation = "{origin}"\nrevision = "v1.0"'
    (site.manifest / f"{name}.toml").write_text(
        f'[[package]]\nname = "{name}"\nversion = "1.0"\n{place}\ndepends = {list(depends)}\n'
        f"{facts}\n[package.recipe]\n{recipe}\n"
    )
