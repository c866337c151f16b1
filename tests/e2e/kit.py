"""Drives the real program, and makes the tiny packages that tests feed it."""

import base64
import hashlib
import json
import os
import subprocess
import sys
import time
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ENVCTL = Path(os.environ.get("ENVCTL_UNDER_TEST", ROOT / "build/bin/envctl"))
EXAMPLE = ROOT / "examples/pretrain_gpt.py"


def make_wheel(folder, name, version, files=None, requires=(), scripts=None, tag="py3-none-any"):
    """Writes a wheel. By default it holds one module, whose VERSION is the package's."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    extras = {r.split("extra == ")[1].strip("'\"") for r in requires if "extra == " in r}
    metadata += "".join(f"Provides-Extra: {extra}\n" for extra in sorted(extras))
    metadata += "".join(f"Requires-Dist: {each}\n" for each in requires)
    members = dict(files or {f"{module}/__init__.py": f"VERSION = {version!r}\n"})
    members[f"{info}/METADATA"] = metadata
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
    if scripts:
        lines = "".join(f"{script} = {target}\n" for script, target in scripts.items())
        members[f"{info}/entry_points.txt"] = "[console_scripts]\n" + lines

    Path(folder).mkdir(parents=True, exist_ok=True)
    path = Path(folder, f"{module}-{version}-{tag}.whl")
    record = f"{info}/RECORD,,\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            record += f"{member},sha256={digest.decode()},{len(data)}\n"
            archive.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo(f"{info}/RECORD"), record)
    return path


def snapshot(folder):
    """Every file below a folder, with its content."""
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def losses(output):
    return [float(line.split()[3]) for line in output.splitlines() if line.startswith("step ")]


class Project:
    """A folder to run envctl in, with its own variables."""

    def __init__(self, folder, **variables):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.prefix = self.folder / ".envctl"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ENVCTL_", "PYTHON"))}
        inherited |= {"ENVCTL_PREBUILT": "0", "XDG_CONFIG_HOME": os.devnull}
        self.variables = {**inherited, **{k: str(v) for k, v in variables.items()}}

    def execute(self, *command, status=0, stdin="", **variables):
        """Runs any command; `status=None` accepts whatever it exits with."""
        result = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env={**self.variables, **{k: str(v) for k, v in variables.items()}},
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
        assert status in (None, result.returncode), f"{command}\n{result.stdout}{result.stderr}"
        return result

    def envctl(self, *arguments, **options):
        return self.execute(ENVCTL, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self.envctl(*arguments, "--json", **options).stdout)

    def python(self, code, **options):
        return self.envctl("run", "python", "-c", code, **options).stdout.strip()

    def generation(self):
        return self.prefix / (self.prefix / "current").read_text().strip()


class Site:
    """Tiny packages in a manifest and a mirror, over the tests' own Python, with no network.

    `index` is what pip sees as PyPI.
    """

    def __init__(self, root):
        self.root = Path(root)
        self.manifest = self.root / "manifest"
        self.mirror = self.root / "mirror"
        self.index = self.root / "index"
        self.cache = self.root / "cache"
        for folder in (self.manifest, self.mirror, self.index):
            folder.mkdir(parents=True)

    def add_wheel(self, name, version, facts="", **options):
        """Puts a wheel in the mirror and its record in the manifest; `facts` is further TOML."""
        wheel = make_wheel(self.mirror / "pypi", name, version, **options)
        (self.manifest / f"{name}-{version}.toml").write_text(
            f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "pypi"\n'
            f'file = "{wheel.name}"\nsha256 = "{hashlib.sha256(wheel.read_bytes()).hexdigest()}"\n'
            f"size = {wheel.stat().st_size}\n"
            f"depends = {json.dumps(list(options.get('requires', ())))}\n{facts}\n"
        )
        return wheel

    def project(self, name="project"):
        return Project(
            self.root / name,
            ENVCTL_CACHE=self.cache,
            ENVCTL_MIRROR=self.mirror,
            PIP_NO_INDEX="1",
            PIP_FIND_LINKS=self.index,
        )

    def create_arguments(self, *specs):
        return ["create", "--base", sys.executable, "--manifest", self.manifest, *specs]

    def create(self, *specs, name="project"):
        project = self.project(name)
        project.envctl(*self.create_arguments(*specs))
        return project
