"""Start-up support for an environment that envctl made.

No file of a generation holds its own path, so the few modules that conda would have patched at
install time are mended as they are imported. This runs at every start: it imports next to
nothing, and reads no file until one of those modules is asked for.
"""

from __future__ import annotations

import os
import sys
from posix import stat  # A program's tests may mock `os.stat`, which importing does not use.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

PLACEHOLDER = "/nonexistent/envctl"
ROOT = __file__.rpartition("/lib/python")[0]
# The names of the packages whose __init__ is an extension module; envctl fills this in.
COMPILED_PACKAGES = b""
# Likewise the sources that hold conda's build prefix, one a line.
RELOCATED_SOURCES = b""
# The size and the time of each source that was loaded; the time is 0 if it is as it was installed.
STAMPS: dict[str, tuple[int, int]] = {}
FEW_SOURCES = 4
# The modules that read whole trees of sources as they load, one a line; envctl fills this in.
SCANNERS = b""
# Likewise the base's site-packages.
BASE_SITES = b""


def _relocate_build_variables(module: Any) -> None:
    # The launcher offers a path with no space in it, which flags need.
    root = os.environ.get("ENVCTL_GENERATION", ROOT)
    if root != ROOT and os.path.realpath(root) != ROOT:
        root = ROOT
    variables = module.build_time_vars
    for name, value in variables.items():
        if not isinstance(value, str) or PLACEHOLDER not in value:
            continue
        # What is built finds its libraries through the launcher, wherever it is moved to.
        value = value.replace(f"-Wl,-rpath,{PLACEHOLDER}/lib", f"-L{PLACEHOLDER}/envctl/link")
        is_one_path = value.startswith(PLACEHOLDER) and " " not in value and ":" not in value
        variables[name] = value.replace(PLACEHOLDER, ROOT if is_one_path else root)


def _relocate_time_zones(module: Any) -> None:
    # sysconfig gives a list with colons, which cannot hold a prefix that has one.
    own = f"{ROOT}/share/zoneinfo"
    if "PYTHONTZPATH" not in os.environ and own not in module.TZPATH and os.path.isdir(own):
        module.reset_tzpath([own])


def _relocate_certificates(ssl: Any) -> None:
    # SSL_CERT_FILE would do, but the host's git and curl would inherit it.
    file_variable, file, folder_variable, folder = ssl._ssl.get_default_verify_paths()
    # The relocator may have put the launcher's link to the generation there.
    prefix = os.path.dirname(os.path.dirname(file))
    if prefix == ROOT or prefix not in (PLACEHOLDER, os.environ.get("ENVCTL_GENERATION")):
        return
    file, folder = (path.replace(prefix, ROOT) for path in (file, folder))
    ssl._ssl.get_default_verify_paths = lambda: (file_variable, file, folder_variable, folder)
    original = ssl.SSLContext.set_default_verify_paths

    def set_default_verify_paths(context: Any) -> None:
        original(context)
        if file_variable not in os.environ and os.path.exists(file):
            context.load_verify_locations(file)

    ssl.SSLContext.set_default_verify_paths = set_default_verify_paths


def _library_folders() -> list[str]:
    with open(f"{ROOT}/envctl/loader.conf", "rb") as config:
        lines = [os.fsdecode(line).rstrip("\n").split("\t") for line in config]
    folders = [os.path.join(ROOT, line[1]) for line in lines if line[0] == "libraries"]
    return [*folders, os.environ.get("ENVCTL_DRIVER", "")]


def _find_own_libraries_first(util: Any) -> None:
    # The original asks ldconfig and gcc, which know nothing of the launcher's search path.
    original = util.find_library

    def find_library(name: str) -> Any:
        stem = f"lib{name}.so"
        for folder in filter(os.path.isdir, _library_folders()):
            names = [each for each in os.listdir(folder) if f"{each}.".startswith(f"{stem}.")]
            if names:
                return min(names, key=lambda each: (each == stem, len(each), each))
        return original(name)

    util.find_library = find_library


def _is_ours(path: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{os.path.realpath(ROOT)}/")


def _would_write_here(options: Any) -> bool:
    if getattr(options, "dry_run", False):
        return False
    target = getattr(options, "target_dir", None)
    destination = target or getattr(options, "prefix_path", None) or sys.prefix
    root = getattr(options, "root_path", None)
    return _is_ours(f"{root}/{os.path.abspath(destination)}" if root else destination)


def _is_installed(name: str) -> bool:
    from importlib.metadata import distributions

    is_bare = all(each.isalnum() or each in "-_." for each in name)
    return is_bare and any(distributions(name=name))


def _guard_pip(class_name: str, verb: str) -> Callable[[Any], None]:
    # EXTERNALLY-MANAGED alone gives way to --break-system-packages, and to a pyvenv.cfg.
    def guard(module: Any) -> None:
        command = getattr(module, class_name)
        original = command.run

        def run(self: Any, options: Any, arguments: list[str]) -> Any:
            if not _would_write_here(options):
                return original(self, options, arguments)
            import shlex

            from pip._internal.exceptions import CommandError

            is_update = getattr(options, "upgrade", False) and all(map(_is_installed, arguments))
            words = ["envctl", "update" if is_update and arguments else verb, *arguments]
            for flag, key in (("-r", "requirements"), ("-e", "editables")):
                for value in getattr(options, key, []):
                    words += [flag, value]
            raise CommandError(
                "envctl manages this environment, and pip may not change it.\n"
                f"Run this instead: {shlex.join(words)}"
            )

        command.run = run

    return guard


class Overlay:
    """A module with some of its names changed, for one of its users alone."""

    def __init__(self, module: Any, **changes: Any) -> None:
        vars(self).update(changes, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _serve_from_hints(module: Any) -> None:
    if STAMPS:
        load_hints().serve_scanner(module)


def _spare_resolving_links(inspect: Any) -> None:
    # inspect.getmodule resolves the path of every loaded module, at one lstat a part: half of the
    # file calls of `import torch`. A generation has no links.
    def realpath(path: Any, **options: Any) -> Any:
        is_plain = (
            isinstance(path, str) and path.startswith(f"{ROOT}/") and "/." not in path[len(ROOT) :]
        )
        return path if is_plain else os.path.realpath(path, **options)

    if getattr(inspect, "os", None) is os:
        inspect.os = Overlay(os, path=Overlay(os.path, realpath=realpath))


_MENDERS: dict[str, Callable[[Any], None]] = {
    "ctypes.util": _find_own_libraries_first,
    "inspect": _spare_resolving_links,
    "pip._internal.commands.install": _guard_pip("InstallCommand", "add"),
    "pip._internal.commands.uninstall": _guard_pip("UninstallCommand", "remove"),
    "ssl": _relocate_certificates,
    "zoneinfo._tzpath": _relocate_time_zones,
    **dict.fromkeys(os.fsdecode(SCANNERS).split(), _serve_from_hints),
}


class MendingLoader:
    """Stands in for a module's loader until the module has run."""

    def __init__(self, loader: Any, mend: Callable[[Any], None]) -> None:
        self._loader = loader
        self._mend = mend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._mend(module)


def find_elsewhere(name: str, path: Any) -> Any:
    for finder in sys.meta_path[sys.meta_path.index(_FINDER) + 1 :]:
        spec = finder.find_spec(name, path) if hasattr(finder, "find_spec") else None
        if spec is not None:
            return spec
    return None


class _MendingFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        is_build_data = name.startswith("_sysconfigdata_")
        mend = _relocate_build_variables if is_build_data else _MENDERS.get(name)
        if mend is None:
            return None
        spec = find_elsewhere(name, path)
        # A user's own ssl.py is not ours to mend.
        if spec is None or (name == "ssl" and not _is_ours(spec.origin or "/")):
            return spec
        if hasattr(spec.loader, "exec_module"):
            spec.loader = MendingLoader(spec.loader, mend)
        return spec


def run_next_sitecustomize() -> None:
    """Runs the sitecustomize that ours hides, if there is one."""
    here = os.path.dirname(__file__)
    spec = find_elsewhere("sitecustomize", [each for each in sys.path if each != here])
    if spec is not None and spec.loader is not None:
        import importlib.util

        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def stamp_of(path: str, facts: os.stat_result) -> tuple[int, int]:
    is_untouched = (
        facts.st_mtime <= MADE and not facts.st_mode & 0o200 and path.startswith(f"{ROOT}/")
    )
    return facts.st_size, 0 if is_untouched else facts.st_mtime_ns or 1


def _watch_sources() -> None:
    """Spares reading each source to compare it with its bytecode, unless it has been touched since
    the generation was made. A start that loads many of them gets hints; see _envctl_hints.py."""
    imp: Any = sys.modules["_imp"]
    machinery: Any = sys.modules["_frozen_importlib_external"]

    loader = machinery.SourceFileLoader
    write = loader.set_data
    touched: set[str] = set()

    # Python calls this just before it reads the bytecode. Its switch is one for all threads.
    def path_stats(self: Any, path: str) -> Any:
        facts = stat(path)
        if len(STAMPS) == FEW_SOURCES:
            load_hints()
        STAMPS[path] = stamp_of(path, facts)
        if STAMPS[path][1] and path.startswith(f"{ROOT}/"):
            touched.add(path)
        imp.check_hash_based_pycs = "default" if touched or STAMPS[path][1] else "never"
        return {"mtime": facts.st_mtime, "size": facts.st_size}

    # The installed bytecode stays, for when the edit is undone.
    def set_data(self: Any, path: str, data: bytes, **options: Any) -> None:
        if getattr(self, "path", "") not in touched:
            write(self, path, data, **options)

    if imp.check_hash_based_pycs == "default":
        loader.path_stats, loader.set_data = path_stats, set_data


def load_hints() -> Any:
    # The program may have changed sys.path by now.
    name, path = "_envctl_hints", f"{__file__[:-3]}_hints.py"
    if name not in sys.modules:
        sys.modules[name] = module = type(sys)(name)
        machinery: Any = sys.modules["_frozen_importlib_external"]
        machinery.SourceFileLoader(name, path).exec_module(module)
    return sys.modules[name]


def _spare_probing_for_extensions() -> None:
    """Python looks for three kinds of __init__.so before each package's __init__.py, and a failed
    lookup is what a parallel file system is slowest at."""
    machinery: Any = sys.modules["_frozen_importlib_external"]
    original = machinery._path_isfile
    compiled = os.fsdecode(COMPILED_PACKAGES).split("/")

    def is_file(path: str) -> Any:
        if path.endswith(".so") and path.startswith(f"{ROOT}/"):
            _, package, name = path.rsplit("/", 2)
            if name.startswith("__init__.") and package not in compiled:
                return False
        return original(path)

    machinery._path_isfile = is_file


def _never_cache_relocated_sources() -> None:
    """These are read with the environment's present path in them, which bytecode would keep."""
    loader = sys.modules["_frozen_importlib_external"].SourceFileLoader
    original = loader.path_stats
    sources = tuple(os.fsdecode(RELOCATED_SOURCES).splitlines())

    # Python neither reads nor writes the bytecode of a source that it cannot date.
    def path_stats(self: Any, path: str) -> Any:
        if path.endswith(sources):
            raise OSError(f"{path} has no bytecode")
        return original(self, path)

    loader.path_stats = path_stats


_spare_probing_for_extensions()
try:
    MADE = os.stat(f"{ROOT}/envctl/receipt").st_mtime
    _watch_sources()
except OSError:
    pass
if RELOCATED_SOURCES:
    _never_cache_relocated_sources()
_FINDER = _MendingFinder()
sys.meta_path.insert(0, _FINDER)
