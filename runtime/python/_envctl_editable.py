"""Makes editable packages follow a project that was moved or copied with its environment, and gives
them the extensions that were built for this environment.

A build backend writes the folder's absolute path into a `.pth` file, or into a module that one
imports. `envctl/editable` lists those folders, each with its place relative to the project.
"""

from __future__ import annotations

import os
import site
import sys
from _frozen_importlib_external import ExtensionFileLoader

import _envctl

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _find_moves() -> list[tuple[str, str]]:
    prefix = os.path.dirname(_envctl.ROOT)
    # A named environment is `.envctl/envs/NAME`.
    if os.path.basename(os.path.dirname(prefix)) == "envs":
        prefix = os.path.dirname(os.path.dirname(prefix))
    project = os.path.dirname(prefix)
    if os.path.basename(prefix) != ".envctl" or not os.path.exists(f"{project}/envctl.toml"):
        return []
    with open(f"{_envctl.ROOT}/envctl/editable", "rb") as file:
        fields = os.fsdecode(file.read()).split("\0")
    pairs = zip(fields[0::2], fields[1::2])
    moves = [(old, os.path.realpath(os.path.join(project, place))) for old, place in pairs]
    # The longest first, since one editable folder may lie within another.
    return sorted((each for each in moves if os.path.isdir(each[1])), reverse=True)


def _moved(value: Any) -> Any:
    if isinstance(value, list):
        return [_moved(each) for each in value]
    # The environment, and a copy of the project, may themselves lie within the old folder.
    if not isinstance(value, str) or f"{value}/".startswith(f"{_envctl.ROOT}/"):
        return value
    for old, new in _MOVES:
        if f"{value}/".startswith(f"{old}/"):
            is_moved = len(new) > len(old) and f"{value}/".startswith(f"{new}/")
            return value if is_moved else new + value[len(old) :]
    return value


def _mend_finder(module: Any) -> None:
    for table in (getattr(module, name, {}) for name in ("MAPPING", "NAMESPACES")):
        table.update({name: _moved(value) for name, value in table.items()})


class _Finder:
    """setuptools keeps the paths of a flat layout in a module of its own."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec = _envctl.find_elsewhere(name, path) if name.startswith("__editable__") else None
        if spec is not None:
            spec.loader = _envctl.MendingLoader(spec.loader, _mend_finder)
        return spec


def _follow() -> None:
    hidden: Any = site
    original = hidden.makepath

    # `site` calls this with two parts for each line of a .pth file.
    def makepath(*parts: str) -> Any:
        return original(*parts[:-1], _moved(parts[-1])) if len(parts) == 2 else original(*parts)

    hidden.makepath = makepath
    sys.meta_path.insert(0, _Finder())


def _own_build(path: Any) -> Any:
    """An extension that envctl built in place ends in the name of each environment's own copy."""
    if not isinstance(path, str) or "-packages/" in path or not os.path.isfile(path):
        return path
    with open(path, "rb") as file:
        file.seek(max(os.path.getsize(path) - 4096, 0))
        name = os.fsdecode(file.read().rpartition(b"\0")[2])
    own = os.path.join(_SITE, name)
    return own if name.startswith("__editable_built__/") and os.path.isfile(own) else path


def _load_own_builds() -> None:
    loader: Any = ExtensionFileLoader
    create_module = loader.create_module

    def create_own_module(self: Any, spec: Any) -> Any:
        origin, spec.origin = spec.origin, _own_build(spec.origin)
        try:
            module = create_module(self, spec)
        finally:
            spec.origin = origin
        module.__file__ = origin
        if spec.name == "_ctypes":  # `torch.ops.load_library` goes through it.
            dlopen = module.dlopen
            module.dlopen = lambda path, *mode: dlopen(_own_build(path), *mode)
        return module

    loader.create_module = create_own_module


_SITE = f"{_envctl.ROOT}/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
if os.path.isdir(f"{_SITE}/__editable_built__"):
    _load_own_builds()
_MOVES = _find_moves()
if any(old != new for old, new in _MOVES):
    _follow()
